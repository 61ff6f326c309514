//! The gateway actor: connects the session machine to the clients, the nodes and the store.
//!
//! Client packets are read in *passes*. A pass reads the socket, gives the events to the machine,
//! and sends at most one batch to each node. Handshakes and token checks come last in a pass,
//! within a time budget.
//!
//! A batch from a node is sent on to clients as soon as it is taken from the mailbox. Under load,
//! passes and the mailbox take turns, so neither starves the other.
//!
//! The gateway's lag is the time from when a pass was due until what it read has been sent on.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use kameo::actor::{Actor, ActorRef, WeakActorRef};
use kameo::mailbox::{MailboxReceiver, Signal};
use kameo::message::{Context, Message};
use zoneweave_cluster::{Gateway, GatewayOutput, GatewayStoreCall, Partitions};
use zoneweave_proto::Up;
use zoneweave_quic::{CloseReason, ConnectionId, Server, ServerCounters, ServerEvent};
use zoneweave_shell::{
    Control, GaugeKind, Heartbeat, Member, MembershipEnd, Metrics, StoreCalls, StreamPool, Traces,
    Transport, WatchedStore, now_us,
};
use zoneweave_wire::DisconnectReason;

use crate::login_budget::LoginBudget;
use crate::node_stream::{NodeBatch, NodeStream};
use crate::socket_poller::SocketPoller;
use crate::{GatewayConfig, Renewal};

const TIMER_US: u64 = 50_000;
const GAUGE_INTERVAL_US: u64 = 1_000_000;
/// How long QUIC keeps running after the drain, to repeat its close to clients that missed it.
const LINGER: Duration = Duration::from_millis(200);

pub struct GatewayActor {
    gateway: Gateway,
    partitions: Partitions,
    server: Server,
    poller: SocketPoller,
    login_budget: LoginBudget,
    node_stream: NodeStream,
    transport: Transport,
    nodes: StreamPool<NodeStream>,
    /// The messages for each node address, collected during one `dispatch`. Emptied lists are kept
    /// to reuse their capacity.
    ups: BTreeMap<Arc<str>, Vec<Up>>,
    store: StoreCalls<GatewayStoreCall>,
    control: Control,
    heartbeat: Heartbeat,
    renewals: Option<Receiver<Renewal>>,
    metrics: Metrics,
    traces: Traces,
    gauges_us: u64,
    /// The most messages that were waiting after any pass, since the gauge was last set.
    max_mailbox_depth: usize,
    reported: ServerCounters,
    timer_us: u64,
    /// How many queued messages are still to be handled before the next pass.
    messages_before_pass: usize,
    draining: bool,
    exited: bool,
    refusal: Option<&'static str>,
}

impl Actor for GatewayActor {
    type Args = GatewayConfig;
    type Error = Infallible;

    async fn on_start(config: GatewayConfig, me: ActorRef<Self>) -> Result<Self, Infallible> {
        let member = Member::new(config.store, config.spec.clone(), config.tls.is_some());
        let (transport, metrics) = (Transport::new(config.tls), Metrics::global());
        let node_stream =
            NodeStream { gateway: me, member: member.clone(), metrics: metrics.clone() };
        metrics.declare_drops(ServerCounters::default().drops().map(|(reason, _)| reason));
        Ok(GatewayActor {
            gateway: Gateway::new(&config.spec, config.tuning, config.authenticator),
            partitions: config.spec.partitions,
            server: config.server,
            poller: SocketPoller::default(),
            login_budget: LoginBudget::default(),
            nodes: StreamPool::new(node_stream.clone(), transport.clone(), metrics.clone()),
            node_stream,
            transport,
            ups: BTreeMap::new(),
            store: StoreCalls::new(WatchedStore::new(member)),
            heartbeat: config.control.heartbeat(),
            control: config.control,
            renewals: config.renewals,
            metrics,
            traces: Traces::global(config.spec.made_unix_ms),
            gauges_us: 0,
            max_mailbox_depth: 0,
            reported: ServerCounters::default(),
            timer_us: 0,
            messages_before_pass: 0,
            draining: false,
            exited: false,
            refusal: None,
        })
    }

    async fn next(
        &mut self,
        _: WeakActorRef<Self>,
        mailbox: &mut MailboxReceiver<Self>,
    ) -> Result<Option<Signal<Self>>, Infallible> {
        while !self.exited {
            if self.messages_before_pass > 0 {
                self.messages_before_pass -= 1;
                return Ok(mailbox.recv().await);
            }
            if self.poller.is_due() {
                self.pass();
                self.messages_before_pass = mailbox.len();
                self.max_mailbox_depth = self.max_mailbox_depth.max(self.messages_before_pass);
                // The stream tasks that the pass woke are queued on this thread. Yield so that they
                // run, as the `select!` below will not wait.
                if self.messages_before_pass > 0 || self.poller.is_due() {
                    tokio::task::yield_now().await;
                }
            }
            tokio::select! {
                biased;
                end = self.node_stream.member.ended() => self.handle_membership_end(end),
                () = self.control.drain_wanted(), if !self.draining => {
                    self.draining = true;
                    self.gateway.drain(now_us());
                    self.dispatch();
                }
                Some((call, answer)) = self.store.answer() => {
                    self.gateway.handle_store(now_us(), call, answer);
                    self.dispatch();
                }
                signal = mailbox.recv() => {
                    self.messages_before_pass = self.messages_before_pass.saturating_sub(1);
                    return Ok(signal);
                }
                () = self.poller.wait() => {}
            }
        }
        Ok(None)
    }
}

impl Message<NodeBatch> for GatewayActor {
    type Reply = ();

    async fn handle(&mut self, NodeBatch(member, batch): NodeBatch, _: &mut Context<Self, ()>) {
        if !Arc::ptr_eq(&member, &self.node_stream.member) {
            return;
        }
        let now_us = now_us();
        if let Some(answer) = batch.probe_answer {
            self.gateway.handle_answer(now_us, answer.node);
        }
        batch.claims.iter().for_each(|claim| self.gateway.handle_claim(now_us, claim));
        batch.downs.into_iter().for_each(|down| self.gateway.handle_down(now_us, down));
        self.dispatch();
    }
}

impl GatewayActor {
    /// Finishes closing the clients' connections, and flushes the streams to nodes.
    pub async fn finish(mut self) {
        self.report();
        let linger = async {
            let until = Instant::now() + LINGER;
            while self.server.connections() > 0 && Instant::now() < until {
                tokio::time::sleep(Duration::from_millis(5)).await;
                self.server.receive(Instant::now());
                while Instant::now() < until && self.server.accept(Instant::now()) {}
                while let Some(event) = self.server.poll_event() {
                    if let ServerEvent::Connected(id) = event {
                        self.server.close(id, DisconnectReason::Moved.code());
                    }
                }
                self.server.flush(Instant::now());
            }
        };
        tokio::join!(linger, self.nodes.flush());
    }

    /// If the gateway stopped because it may not join the world, the reason.
    pub fn refusal(&self) -> Option<&'static str> {
        self.refusal
    }

    /// Exits, or starts over in a new era. The new era gets new streams and store requests, so that
    /// no message of the previous era can reach it.
    fn handle_membership_end(&mut self, end: MembershipEnd) {
        if let MembershipEnd::Refused(why) = end {
            (self.refusal, self.exited) = (Some(why), true);
            return;
        }
        self.node_stream.member = self.node_stream.member.successor();
        self.nodes =
            StreamPool::new(self.node_stream.clone(), self.transport.clone(), self.metrics.clone());
        self.store = StoreCalls::new(WatchedStore::new(self.node_stream.member.clone()));
        self.gateway.restart();
        self.dispatch();
    }

    /// Reads what clients have sent, and runs the timers that are due.
    fn pass(&mut self) {
        let timer_due = self.timer_us <= now_us();
        if timer_due {
            self.timer_us = now_us() + TIMER_US;
        }
        let unread_since_us = self.poller.read(&mut self.server, self.timer_us);
        let (now_us, gateway) = (now_us(), &mut self.gateway);
        while let Some(event) = self.server.poll_event() {
            match event {
                ServerEvent::Connected(id) => gateway.handle_connected(now_us, id.0),
                ServerEvent::Datagram(id, bytes) => gateway.handle_datagram(now_us, id.0, &bytes),
                ServerEvent::Message(id, bytes) => gateway.handle_message(now_us, id.0, &bytes),
                ServerEvent::Closed(id, reason) => {
                    let left = reason == CloseReason::Application(DisconnectReason::Left.code());
                    gateway.handle_closed(id.0, left);
                }
            }
        }
        while let Some((call, answer)) = self.store.try_answer() {
            gateway.handle_store(now_us, call, answer);
        }
        if timer_due {
            for renewal in self.renewals.iter().flat_map(Receiver::try_iter) {
                match renewal {
                    Renewal::Identity(identity) => self.server.set_identity(identity),
                    Renewal::Authenticator(authenticator) => {
                        gateway.set_authenticator(authenticator)
                    }
                }
            }
            gateway.handle_time(now_us);
            self.nodes.set_addresses(&gateway.cluster_view().addresses());
            self.ups.retain(|address, _| self.nodes.get(address).is_some());
            self.report();
        }
        self.dispatch();
        self.gateway.handle_lag(zoneweave_shell::now_us().saturating_sub(unread_since_us));
        self.take_logins();
    }

    /// Spends the login budget. Token checks go before new handshakes, so that the logins which are
    /// furthest along finish first.
    fn take_logins(&mut self) {
        let GatewayActor { gateway, server, login_budget, .. } = self;
        if gateway.has_unchecked_tokens() || server.has_attempts() {
            let lag = gateway.lag();
            login_budget.run(lag, now_us, || {
                gateway.check_token(now_us()) || server.accept(Instant::now())
            });
            self.dispatch();
            if self.gateway.has_unchecked_tokens() || self.server.has_attempts() {
                self.poller.poll_soon();
            }
        }
    }

    /// Carries out the machine's outputs.
    fn dispatch(&mut self) {
        while let Some(output) = self.gateway.poll_output() {
            match output {
                GatewayOutput::Datagram(id, bytes) => {
                    self.server.send_datagram(ConnectionId(id), bytes);
                }
                GatewayOutput::Message(id, bytes) => {
                    if self.server.send_message(ConnectionId(id), bytes).is_err() {
                        self.gateway.close(id, DisconnectReason::TooSlow);
                    }
                }
                GatewayOutput::Close(id, reason) => {
                    self.server.close(ConnectionId(id), reason.code());
                }
                GatewayOutput::Up(address, up) => self.ups.entry(address).or_default().push(up),
                GatewayOutput::Want(address, zone) => {
                    if let Some(queue) = self.nodes.get(&address) {
                        queue.push([zoneweave_shell::Want(zone.0)]);
                    }
                }
                GatewayOutput::Probe(probe) => self.nodes.probe(probe),
                GatewayOutput::Store(call, request) => self.store.ask(call, request),
                GatewayOutput::Exit => self.exited = true,
            }
        }
        for (address, ups) in self.ups.iter_mut().filter(|(_, ups)| !ups.is_empty()) {
            if self.nodes.get(address).is_none() {
                self.nodes.set_addresses(&self.gateway.cluster_view().addresses());
            }
            match self.nodes.get(address) {
                Some(queue) => queue.push(ups.drain(..)),
                None => self.metrics.dropped("no_route", ups.drain(..).count() as u64),
            }
        }
        self.server.flush(Instant::now());
        self.poller.follow_timers(&self.server);
    }

    fn report(&mut self) {
        self.heartbeat.beat();
        self.control.set_unreachable(self.gateway.unreachable(), &self.metrics);
        self.control.set_ready(self.gateway.is_ready() && !self.exited);
        self.control.set_players(self.gateway.sessions());
        self.metrics.gauge(GaugeKind::Sessions, self.gateway.sessions() as f64);
        self.metrics.gauge(GaugeKind::LoginQueue, self.gateway.queued() as f64);
        self.metrics.lag("gateway", Some(self.gateway.lag()));
        let counts = self.gateway.take_counts();
        self.metrics.record(&counts);
        self.traces.record(&counts, now_us());
        self.metrics.gauge(GaugeKind::UdpReceiveBuffer, self.server.buffers().receive_bytes as f64);
        self.server.count_kernel_drops();
        let before = std::mem::replace(&mut self.reported, self.server.counters());
        for ((reason, total), (_, reported)) in self.reported.drops().zip(before.drops()) {
            self.metrics.dropped(reason, total - reported);
        }
        let ServerCounters { bytes_received, bytes_sent, .. } = self.reported;
        self.metrics
            .udp_bytes(bytes_received - before.bytes_received, bytes_sent - before.bytes_sent);
        self.metrics.websocket_bytes(
            self.reported.tcp_bytes_received - before.tcp_bytes_received,
            self.reported.tcp_bytes_sent - before.tcp_bytes_sent,
        );
        self.metrics.gauge(GaugeKind::WebSockets, self.server.websockets().unwrap_or(0) as f64);
        let has_node_list = self.gateway.is_ready() || self.gateway.unreachable().is_some();
        if self.gauges_us <= now_us() && has_node_list {
            self.gauges_us = now_us() + GAUGE_INTERVAL_US;
            let backlog: usize = self.nodes.iter().map(|(_, queue)| queue.bytes()).sum();
            self.metrics.gauge(GaugeKind::StreamBacklog, backlog as f64);
            self.metrics
                .gauge(GaugeKind::MailboxDepth, std::mem::take(&mut self.max_mailbox_depth) as f64);
            self.metrics.gauge(GaugeKind::ZonesUnowned, self.gateway.zones_unowned() as f64);
            let unowned = self.gateway.cluster_view().partitions_unowned(self.partitions);
            self.metrics.gauge(GaugeKind::PartitionsUnowned, unowned as f64);
        }
    }
}
