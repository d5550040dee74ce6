//! Lambda's Runtime API, on loopback, for one invocation.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt as _, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedSender;

use super::job::JobEnding;

/// Lambda's limit for the response to a synchronous call.
const LARGEST_RESPONSE: usize = 6_291_556;

pub struct Api {
    event: Option<String>,
    arn: String,
    limit: Duration,
    is_delivered: AtomicBool,
    /// Hears when the function is ready, and then how the call ended.
    progress: UnboundedSender<JobEnding>,
}

impl Api {
    pub fn new(
        event: Option<String>,
        arn: String,
        limit: Duration,
        progress: UnboundedSender<JobEnding>,
    ) -> Arc<Self> {
        let is_delivered = AtomicBool::new(false);
        Arc::new(Self {
            event,
            arn,
            limit,
            is_delivered,
            progress,
        })
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            let api = Arc::clone(&self);
            let service = hyper::service::service_fn(move |request| {
                let api = Arc::clone(&api);
                async move { Ok::<_, Infallible>(api.answer(request).await) }
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let path = request.uri().path().to_owned();
        let parts: Vec<&str> = path.split('/').skip(1).collect();
        let ending = match (request.method(), &parts[..]) {
            (&Method::GET, [_, "runtime", "invocation", "next"]) => return self.next().await,
            (&Method::POST, [_, "runtime", "invocation", _, "response"]) => JobEnding::Response,
            (&Method::POST, [_, "runtime", .., "error"]) => JobEnding::Error,
            _ => return empty(StatusCode::NOT_FOUND),
        };
        let body = Limited::new(request.into_body(), LARGEST_RESPONSE);
        self.tell(match body.collect().await {
            Ok(body) => ending(String::from_utf8_lossy(&body.to_bytes()).into_owned()),
            Err(error) if error.is::<LengthLimitError>() => JobEnding::Error(too_large()),
            // The function died while it was sending, and its exit will be reported.
            Err(_) => return empty(StatusCode::BAD_REQUEST),
        });
        // With no reply, the process is still there when its memory is read.
        std::future::pending().await
    }

    /// Gives the event to the first who asks. As on Lambda, any other request waits for ever.
    async fn next(&self) -> Response<Full<Bytes>> {
        let is_first = !self.is_delivered.swap(true, Ordering::Relaxed);
        if is_first {
            self.tell(JobEnding::Ready);
        }
        let event = if is_first { self.event.clone() } else { None };
        let Some(event) = event else {
            return std::future::pending().await;
        };
        let hex = |digits| String::from_iter((0..digits).map(|_| fastrand::digit(16)));
        let now = jiff::Timestamp::now();
        let deadline = now.as_millisecond() + self.limit.as_millis() as i64;
        let trace = format!("Root=1-{:08x}-{};Sampled=0", now.as_second(), hex(24));
        let id = [8, 4, 4, 4, 12].map(hex).join("-");
        let response = Response::builder()
            .header("content-type", "application/json")
            .header("lambda-runtime-aws-request-id", id)
            .header("lambda-runtime-deadline-ms", deadline)
            .header("lambda-runtime-invoked-function-arn", &self.arn)
            .header("lambda-runtime-trace-id", trace)
            .body(event.into());
        response.unwrap_or_else(|_| empty(StatusCode::INTERNAL_SERVER_ERROR))
    }

    fn tell(&self, ending: JobEnding) {
        // Nobody listens once the run has ended.
        let _ = self.progress.send(ending);
    }
}

fn empty(status: StatusCode) -> Response<Full<Bytes>> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn too_large() -> String {
    let message = format!("The response is over Lambda's limit of {LARGEST_RESPONSE} bytes.");
    json!({"errorType": "Function.ResponseSizeTooLarge", "errorMessage": message}).to_string()
}
