//! An OTLP receiver, for gRPC and for HTTP, that keeps what it is sent.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::HeaderMap;
use axum::routing::post;
use bytes::Bytes;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::*;
use opentelemetry_proto::tonic::collector::metrics::v1::*;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::*;
use opentelemetry_proto::tonic::collector::trace::v1::*;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sender {
    pub service: String,
    pub instance: String,
}

#[derive(Default)]
pub struct Received {
    pub spans: Vec<(Sender, Span)>,
    pub metrics: BTreeSet<String>,
    /// The `authorization` header of each request with metrics.
    pub authorizations: BTreeSet<String>,
}

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Received>>);

fn sender(resource: Option<Resource>) -> Sender {
    let attributes = resource.unwrap().attributes;
    let [service, instance] = ["service.name", "service.instance.id"].map(|key| {
        match attributes.iter().find(|pair| pair.key == key).and_then(|p| p.value.clone()?.value) {
            Some(Value::StringValue(text)) => text,
            other => panic!("{key} is {other:?}"),
        }
    });
    Sender { service, instance }
}

impl Inbox {
    fn spans(&self, request: ExportTraceServiceRequest) {
        for batch in request.resource_spans {
            let sender = sender(batch.resource);
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.0.lock().unwrap().spans.extend(spans.map(|span| (sender.clone(), span)));
        }
    }

    fn metrics(&self, headers: &HeaderMap, request: ExportMetricsServiceRequest) {
        let shown = headers.get_all("authorization").iter().map(|v| v.to_str().unwrap().into());
        self.0.lock().unwrap().authorizations.extend(shown);
        let scopes = request.resource_metrics.into_iter().flat_map(|batch| batch.scope_metrics);
        let names = scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name);
        self.0.lock().unwrap().metrics.extend(names);
    }
}

#[tonic::async_trait]
impl TraceService for Inbox {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.spans(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Inbox {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.metrics(&request.metadata().clone().into_headers(), request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

pub struct Collector {
    pub url: String,
    inbox: Inbox,
    _runtime: Runtime,
}

impl Collector {
    /// `protocol` is as `OTEL_EXPORTER_OTLP_PROTOCOL` names it.
    pub fn start(protocol: &str) -> Collector {
        let (runtime, inbox) = (Runtime::new().unwrap(), Inbox::default());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let [spans, metrics] = [inbox.clone(), inbox.clone()];
        if protocol == "grpc" {
            let server = Server::builder()
                .add_service(TraceServiceServer::new(spans))
                .add_service(MetricsServiceServer::new(metrics));
            runtime.spawn(server.serve_with_incoming(TcpIncoming::from(listener)));
        } else {
            let spans = async move |body: Bytes| spans.spans(Message::decode(body).unwrap());
            let metrics = async move |headers: HeaderMap, body: Bytes| {
                metrics.metrics(&headers, Message::decode(body).unwrap());
            };
            let routes = axum::Router::new()
                .route("/v1/traces", post(spans))
                .route("/v1/metrics", post(metrics));
            runtime.spawn(axum::serve(listener, routes).into_future());
        }
        Collector { url, inbox, _runtime: runtime }
    }

    pub fn received(&self) -> MutexGuard<'_, Received> {
        self.inbox.0.lock().unwrap()
    }
}
