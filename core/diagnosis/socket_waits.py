"""What a wait on one socket means, from the kernel's account of the connection."""

from __future__ import annotations

from functools import partial

from ..processes.tree import Member, Tree
from ..system.values import Descriptor, Socket, Wait
from ..text.units import duration
from . import postgres
from .findings import Flow, Rank, WaitFinding, finding_about
from .peers import Peers

NOTABLE_SECONDS = 2
UNANSWERED_TRIES = 3  # fewer may be lost on any network


class SocketWaits:
    def __init__(self, tree: Tree, peers: Peers, member: Member, has_children: bool) -> None:
        self._tree, self._system, self._peers = tree, tree.system, peers
        self._member, self._has_children = member, has_children
        self._finding = partial(finding_about, member)
        self._descriptors = member.descriptors(tree.system).values()

    def explain(self, one: Socket, wait: Wait, exact: bool) -> WaitFinding | None:
        if one.state == "listening":
            if one.family == "udp" and wait.kind != "stream":
                return None
            # A runner's port for its workers or its debugger says less than what those wait for.
            rank = Rank.SPARE_SOCKET if self._has_children else Rank.LISTENING
            if self._is_its_own_client(one):
                what = f"listens on {one.local} and is its own client there, but nothing moves between the two"
                step = "See what its request and its handler wait for; if its work is done, close that server."
                return self._finding(rank, "listening", what, next_step=step)
            found = self._finding(rank, "listening", f"listens on {one.local}, and nobody asks for anything")
            return self._with_flow(found, wait) if one.family == "udp" else found
        if one.state == "connecting":
            step = "Check the address, and that no firewall drops the packets."
            what = f"tries to connect to {one.remote}, which does not answer"
            return self._finding(Rank.NETWORK, "network", what, next_step=step)
        if one.state == "closed" or Descriptor("socket", one.peer or 0) in self._descriptors:
            return None
        if wait.kind != "stream" and any(_accepted_by(one, other) for other in self._member.sockets(self._system)):
            return None  # an idle client of this server
        return self._connected(one, wait, exact)

    def _is_its_own_client(self, listener: Socket) -> bool:
        clients = (
            one for one in self._member.sockets(self._system) if one.family == "tcp" and one.state == "connected"
        )
        return any(_accepted_by(one._replace(local=one.remote), listener) for one in clients)

    def _connected(self, one: Socket, wait: Wait, exact: bool) -> WaitFinding:
        peer = self._peers.socket_peer(one)
        server = self._system.sockets("unix").get(one.peer or 0) if one.family == "unix" else None
        place = one.remote or (server and server.local) or "a local socket"
        if found := postgres.explain(self._system, self._member, one, place, peer):
            return found
        whom = f"{place}, served by {self._peers.describe(peer)}" if peer else place
        blocked = wait.writing or one.unsent
        what = f"waits to send to {whom}, which takes nothing more" if blocked else f"waits for data from {whom}"
        if one.family == "unix" and (peer in self._tree.members or not (exact or (server and server.local))):
            return self._finding(Rank.INNER_PIPE, "pipe", what, peer)  # a socket pair, used as a pipe
        is_due = blocked or one.spoke_last or (wait.kind == "stream" and wait.thread == self._member.pid)
        rank = Rank.SPARE_SOCKET if self._has_children and not is_due else Rank.NETWORK
        found = self._finding(rank, "network", what, peer)
        return self._with_state(found, one) if one.family == "tcp" else self._with_flow(found, wait)

    def _with_flow(self, found: WaitFinding, wait: Wait) -> WaitFinding:
        """Only TCP's bytes are counted. An event loop wakes for its timers too, so only its reads say anything."""
        io = self._system.io(self._member.pid, own=True)
        return found.but(flow=Flow(wait.thread, wait.runs if wait.kind == "stream" else 0, io.read))

    def _with_state(self, found: WaitFinding, one: Socket) -> WaitFinding:
        """Without keep-alives or unacknowledged data, a dead peer and a slow one look the same."""
        if one.unanswered >= UNANSWERED_TRIES:
            note = (
                f"That machine has acknowledged nothing for {duration(one.acknowledged_ago)}: it is down, or cut off."
            )
            return found.noting(note, next_step="Restore the machine or the network, or start the job again.")
        if one.peer is None and (listener := self._full_listener(one)) is not None:
            holder = self._peers.holder_of_socket(listener)
            who = self._peers.describe(holder) if holder else "The server"
            step = "Find out why the server accepts no connections; it may be busy with an earlier one."
            return found.noting(f"{who} has not accepted the connection.", holder=holder, next_step=step)
        if one.acknowledged_ago < min(one.sent_ago, one.received_ago) - 1:
            step = "The network is sound, so look at the program at the other end."
            return found.noting("That machine still answers the kernel's probes.", next_step=step)
        if one.unsent or min(one.sent_ago, one.received_ago) < NOTABLE_SECONDS:
            return found
        if one.spoke_last:
            return found.noting(f"What it sent {duration(one.sent_ago)} ago has had no answer.")
        if one.received:
            return found.noting(f"The last data came {duration(one.received_ago)} ago.")
        return found.noting("Nothing was ever sent on it.", next_step="If its work is done, have it close that.")

    def _full_listener(self, one: Socket) -> int | None:
        """The inode of the local listener in whose queue the connection still lies."""
        if one.local.rpartition(":")[0] != one.remote.rpartition(":")[0]:
            return None
        far_end = one._replace(local=one.remote)
        sockets = self._system.sockets("tcp").items()
        return next((inode for inode, other in sockets if other.unread and _accepted_by(far_end, other)), None)


def _accepted_by(one: Socket, listener: Socket) -> bool:
    return listener.state == "listening" and listener.local.rpartition(":")[2] == one.local.rpartition(":")[2]
