const filter = document.getElementById('filter');
if (filter) {
  const kind = /** @type {HTMLSelectElement} */ (document.getElementById('kind'));
  const words = /** @type {HTMLInputElement} */ (document.getElementById('words'));
  const shown = /** @type {HTMLOutputElement} */ (document.getElementById('shown'));
  const findings = [...document.querySelectorAll('article')];

  /** @returns {void} */
  const apply = () => {
    const wanted = words.value.trim().toLowerCase();
    for (const finding of findings) {
      const isOfKind = !kind.value || finding.dataset.code === kind.value;
      finding.hidden = !(isOfKind && finding.textContent.toLowerCase().includes(wanted));
    }
    shown.value = `${findings.filter((it) => !it.hidden).length} of ${findings.length} shown`;
  };
  filter.addEventListener('input', apply);
  filter.hidden = false;
  apply();
}
