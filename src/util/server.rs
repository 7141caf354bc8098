//! Accepting clients, with a limit on how many.

use futures_util::FutureExt;
use http_body_util::Full;
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use std::{
    convert::Infallible,
    future::poll_fn,
    io,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Semaphore,
};

const MAX_HTTP_HEAD_BYTES: usize = 16 << 10;

pub type HttpResponse = Response<Full<Bytes>>;

/// Serves each client in a task of its own, and hangs up on any past `limit`.
/// Clients outlive the future, so that a reload which moves a listener can still be answered.
pub async fn serve_clients<Stream, Address, Serving>(
    accept: impl Fn(&mut Context) -> Poll<io::Result<(Stream, Address)>>,
    limit: usize,
    serve: impl Fn(Stream) -> Serving,
) where
    Serving: Future + Send + 'static,
{
    let permits = Arc::new(Semaphore::new(limit));
    loop {
        match poll_fn(&accept).await {
            Ok((stream, _)) => {
                if let Ok(permit) = permits.clone().try_acquire_owned() {
                    tokio::spawn(serve(stream).map(|_| drop(permit)));
                }
            }
            // Out of file descriptors, most likely, which trying again at once cannot cure.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

pub async fn serve_http<Answer>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(Request<Incoming>) -> Answer,
) where
    Answer: Future<Output = HttpResponse>,
{
    let service = service_fn(|request| {
        let answer = answer(request);
        async { Ok::<_, Infallible>(answer.await) }
    });
    // A client's disconnection or malformed request is not worth a log line.
    let _ =
        http1::Builder::new().max_buf_size(MAX_HTTP_HEAD_BYTES).serve_connection(TokioIo::new(stream), service).await;
}

pub fn http_response(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> HttpResponse {
    let builder =
        headers.iter().fold(Response::builder().status(status), |builder, (name, value)| builder.header(*name, *value));
    builder.body(Full::new(body.into())).unwrap_or_default()
}
