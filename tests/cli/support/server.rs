//! A small HTTP server on loopback, which can misbehave as no well-kept one would.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

#[derive(Debug, Clone)]
pub struct Request {
    /// With its query.
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
}

type Handler = Arc<dyn Fn(&Request, &mut TcpStream) + Send + Sync>;

#[derive(Clone)]
pub struct Server {
    pub url: String,
    routes: Arc<Mutex<HashMap<String, Handler>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub fn respond(stream: &mut TcpStream, status: u16, headers: &[(&str, &str)], body: &[u8]) {
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    stream
        .write_all(head.as_bytes())
        .and_then(|()| stream.write_all(body))
        .ok();
}

pub fn read_request(stream: impl Read) -> Option<Request> {
    let mut lines = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let header = |line: String| {
        line.split_once(':')
            .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    Some(Request {
        path,
        headers: lines.filter_map(header).collect(),
    })
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self {
            url,
            routes: Arc::default(),
            requests: Arc::default(),
        };
        let shared = server.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || shared.serve(stream));
            }
        });
        server
    }

    fn serve(&self, mut stream: TcpStream) {
        let Some(request) = read_request(&stream) else {
            return;
        };
        self.requests.lock().unwrap().push(request.clone());
        let handler = self
            .routes
            .lock()
            .unwrap()
            .get(request.path.split('?').next().unwrap())
            .cloned();
        match handler {
            Some(handler) => handler(&request, &mut stream),
            None => respond(&mut stream, 404, &[], b"{}"),
        }
    }

    /// Answers `path`, whatever its query, in place of any earlier answer.
    pub fn route(
        &self,
        path: &str,
        handler: impl Fn(&Request, &mut TcpStream) + Send + Sync + 'static,
    ) {
        self.routes
            .lock()
            .unwrap()
            .insert(path.to_owned(), Arc::new(handler));
    }

    /// Stops answering `path`, and gives what did.
    pub fn withdraw(&self, path: &str) -> Handler {
        self.routes.lock().unwrap().remove(path).unwrap()
    }

    /// Serves `body` at `path`, and gives its address.
    pub fn file(&self, path: &str, body: Vec<u8>) -> String {
        self.route(path, move |_, stream| respond(stream, 200, &[], &body));
        format!("{}{path}", self.url)
    }

    /// An address that refuses connections for as long as the stream is kept. A port that was merely
    /// freed could be given to another test.
    pub fn closed_port(&self) -> (String, TcpStream) {
        let holder = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        (format!("http://{}", holder.local_addr().unwrap()), holder)
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
