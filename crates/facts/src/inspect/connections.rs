//! Tells the connections a host made from those it accepted.

use crate::inventory::{Connection, Direction, Listener};
use crate::parse::sockets::Socket;
use crate::text::group;

/// Where Linux starts picking local ports, unless told otherwise.
const EPHEMERAL: u16 = 32768;

/// One row for each service dialled and each client served, outbound first and the busiest first.
pub fn fold(sockets: Vec<Socket>, listeners: Option<&[Listener]>) -> Vec<Connection> {
    let groups = group(sockets.into_iter().map(|socket| {
        let direction = direction(&socket, listeners);
        let service = if direction == Some(Direction::Inbound) { socket.local } else { socket.remote };
        ((direction, socket.remote.ip(), service.port(), socket.process.clone()), socket)
    }));
    let mut connections = Vec::new();
    for ((direction, remote_ip, _, process), sockets) in groups {
        let Some(first) = sockets.first() else { continue };
        let (remote_port, local_port, count) = (first.remote.port(), first.local.port(), sockets.len());
        let state = "ESTABLISHED";
        connections.push(Connection { remote_ip, remote_port, state, process, direction, local_port, count });
    }
    connections.sort_by_key(|connection| {
        let rank = match connection.direction {
            Some(Direction::Outbound) => 0,
            None => 1,
            Some(Direction::Inbound) => 2,
        };
        (rank, std::cmp::Reverse(connection.count))
    });
    connections
}

fn direction(socket: &Socket, listeners: Option<&[Listener]>) -> Option<Direction> {
    let (local, remote) = (socket.local, socket.remote);
    if listeners.into_iter().flatten().any(|listener| listener.accepts(local.ip(), local.port())) {
        return Some(Direction::Inbound);
    }
    match (local.port() >= EPHEMERAL, remote.port() >= EPHEMERAL) {
        (true, false) => Some(Direction::Outbound),
        // A server whose listener has closed, or a client with a widened port range.
        (false, true) => None,
        _ => listeners.map(|_| Direction::Outbound),
    }
}
