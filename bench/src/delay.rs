//! A relay on loopback that puts a server a millisecond away.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

pub fn run(target_port: &str, own_port: &str) {
    let listener = TcpListener::bind(format!("127.0.0.1:{own_port}")).unwrap();
    for client in listener.incoming() {
        let client = client.unwrap();
        let server = TcpStream::connect(format!("127.0.0.1:{target_port}")).unwrap();
        let (to_client, from_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        thread::spawn(|| pass_on(client, server, Duration::from_millis(1)));
        thread::spawn(|| pass_on(from_server, to_client, Duration::ZERO));
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = vec![0; 1 << 16];
    loop {
        let count = from.read(&mut buffer)?;
        if count == 0 {
            return to.shutdown(Shutdown::Write);
        }
        thread::sleep(delay);
        to.write_all(&buffer[..count])?;
    }
}
