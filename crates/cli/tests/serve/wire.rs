//! HTTP/1.1 on bare sockets, so that a test sees and sends exactly the bytes that it means to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A request or a response.
#[derive(Debug, Default)]
pub struct Message {
    pub start: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Message {
    pub fn status(&self) -> u16 {
        self.start.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut values = self.headers.iter().filter(|(it, _)| it == name);
        let value = values.next().map(|(_, value)| value.as_str());
        assert_eq!(values.next(), None, "{name} is repeated");
        value
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

/// One end of a connection.
pub struct Line(BufReader<TcpStream>);

impl Line {
    fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn to(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Sends a request with no body. `headers` are whole lines.
    pub fn ask(&mut self, method_and_target: &str, headers: &str) -> &mut Self {
        self.send(format!("{method_and_target} HTTP/1.1\r\nHost: forged.example\r\n{headers}\r\n"))
    }

    pub fn answer(&mut self, headers: &str, body: &str) {
        self.send(format!(
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n{headers}\r\n{body}",
            body.len()
        ));
    }

    pub fn head(&mut self) -> Message {
        let start = self.line();
        let lines = std::iter::from_fn(|| Some(self.line()).filter(|line| !line.is_empty()));
        let header = |line: String| {
            let (name, value) = line.split_once(':').unwrap();
            (name.to_lowercase(), value.trim().to_owned())
        };
        Message { start, headers: lines.map(header).collect(), body: Vec::new() }
    }

    pub fn message(&mut self) -> Message {
        let mut message = self.head();
        message.body = match message.header("content-length") {
            Some(length) => self.bytes(length.parse().unwrap()),
            None if message.header("transfer-encoding").is_none() => Vec::new(),
            None => std::iter::repeat_with(|| self.chunk())
                .take_while(|it| !it.is_empty())
                .flatten()
                .collect(),
        };
        message
    }

    pub fn chunk(&mut self) -> Vec<u8> {
        let length = usize::from_str_radix(&self.line(), 16).unwrap();
        let chunk = self.bytes(length);
        self.line();
        chunk
    }

    /// All that comes before the other end closes.
    pub fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).unwrap();
        rest
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.0.read_line(&mut line).unwrap(), 0, "the connection closed");
        line.trim_end().to_owned()
    }

    fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }
}

/// A service whose part the test plays itself.
pub struct Upstream {
    pub url: String,
    callers: mpsc::Receiver<TcpStream>,
}

impl Upstream {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (sender, callers)) =
            (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
        thread::spawn(move || {
            listener.incoming().try_for_each(|stream| sender.send(stream.unwrap()))
        });
        Self { url, callers }
    }

    pub fn accept(&self) -> Line {
        Line::new(self.callers.recv_timeout(PATIENCE).unwrap())
    }

    /// Answers the next request on a new connection, and returns it.
    pub fn serve(&self, headers: &str, body: &str) -> Message {
        let mut line = self.accept();
        let request = line.message();
        line.answer(&format!("Connection: close\r\n{headers}"), body);
        request
    }

    pub fn has_caller(&self) -> bool {
        self.callers.try_recv().is_ok()
    }
}
