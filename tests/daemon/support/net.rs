//! Loopback servers that can be stopped and started again on the same port.

use std::{
    io::{Read, Write},
    net::{self, SocketAddr},
    os::{
        linux::net::SocketAddrExt,
        unix::{self, net::UnixDatagram},
    },
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::oneshot,
};
use tokio_rustls::TlsAcceptor;

/// The port stays free while its server is down: it is below the range from which the system picks, and other test
/// processes leave it alone until this one ends.
pub fn free_address() -> SocketAddr {
    static RESERVATIONS: Mutex<Vec<UnixDatagram>> = Mutex::new(Vec::new());
    loop {
        let address = SocketAddr::from(([127, 0, 0, 1], fastrand::u16(12_000..32_000)));
        let name = unix::net::SocketAddr::from_abstract_name(format!("reaperd-tests-{address}")).unwrap();
        if let Ok(reservation) = UnixDatagram::bind_addr(&name)
            && net::TcpListener::bind(address).is_ok()
        {
            RESERVATIONS.lock().unwrap().push(reservation);
            return address;
        }
    }
}

pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// Dropping it closes the listener and every connection.
pub struct Server(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Server {
    pub fn start<Serving: Future<Output: Send> + Send + 'static>(
        address: SocketAddr,
        tls: Option<TlsAcceptor>,
        serve: impl Fn(Stream) -> Serving + Send + Sync + 'static,
    ) -> Self {
        // Another test's child process holds a copy of the old listener for a moment as it starts.
        let mut bound = None;
        super::eventually("the port", || {
            bound = net::TcpListener::bind(address).ok();
            bound.is_some()
        });
        let (listener, serve) = (bound.unwrap(), Arc::new(serve));
        listener.set_nonblocking(true).unwrap();
        let accept = async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((tcp, _)) = listener.accept().await {
                let (tls, serve, _) = (tls.clone(), serve.clone(), tcp.set_nodelay(true));
                tokio::spawn(async move {
                    let stream: Stream = match tls {
                        Some(tls) => Box::new(tls.accept(tcp).await.ok()?),
                        None => Box::new(tcp),
                    };
                    serve(stream).await;
                    Some(())
                });
            }
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(accept);
            let _ = runtime.block_on(stopped);
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let (stop, thread) = self.0.take().unwrap();
        drop(stop);
        thread.join().unwrap();
    }
}

/// Sends a request, and reads until the other side hangs up.
pub fn exchange(address: SocketAddr, request: &str) -> String {
    let mut reply = Vec::new();
    let _ = net::TcpStream::connect(address).and_then(|mut stream| {
        stream.write_all(request.as_bytes())?;
        stream.read_to_end(&mut reply)
    });
    String::from_utf8_lossy(&reply).into()
}

pub fn http_body(reply: &str) -> &str {
    reply.split_once("\r\n\r\n").unwrap_or_default().1
}
