"""Compiles a net's declaration to the source of a Numba function, `simulate`.

Before a token becomes available no transition is enabled, so any binding that is enabled afterwards contains that
token. Each token therefore gets one wake-up for each priority among its consumers, and the search for a binding
starts from it. A token that a top-priority transition would take at once and alone is never stored: that
transition is fused into the one that puts the token. Tokens that wait in a queue have no wake-ups of their own: the
queue has one, at the time when it serves its next token.

Numba's time grows faster than a function's length, so the work of each kind of wake-up is a function of its own. LLVM
inlines them all.
"""

import inspect
import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from dse.petri import runtime
from dse.petri.binding import Binding, Token
from dse.petri.net import Least, Log, Net, Put, Tally, Transition

# The first value that the function returns. From 0 up it is the entry of `stores(net)` that was too small.
DEAD, TIME_LIMIT, FIRING_LIMIT, NEGATIVE_DELAY = -1, -2, -3, -4
_GOING_ON = -5
_CONSTANT = re.compile(r"\bconstant_(\w+)")
_LOAD = re.compile(r" *(\w+) = \w+\['\w+'\]")


def stores(net: Net) -> list[str]:
    """Return the arrays that fill up as the net runs, in the order of the function's arguments."""
    places, logs = [f"place_{place.name}" for place in net.places], [f"log_{name}" for name in net.logs]
    return ["agenda", *places, *logs, *(f"queues_{name}" for name in net.queued)]


def used_constants(source: str) -> list[str]:
    """Return the constants that the generated `simulate` takes, in the order of its arguments."""
    return _CONSTANT.findall(source.rpartition("def simulate(")[2].partition(")")[0])


def generate(net: Net, check_bounds: bool) -> str:
    # Without Numba's runtime no array is reference-counted, which would cost more than a firing.
    options = f"_nrt=False, error_model='numpy', boundscheck={check_bounds}, no_cfunc_wrapper=True"
    helpers = [textwrap.dedent(inspect.getsource(function)) for function in (*runtime.FUNCTIONS, *net.functions)]
    *wake_ups, simulate = _Writer(net).functions()
    return "\n".join(
        [
            "from __future__ import annotations\nimport numpy as np\nfrom numba import njit\n",
            *(f"@njit({options}, forceinline=True, no_cpython_wrapper=True)\n{each}" for each in helpers + wake_ups),
            f"@njit({options})\n{simulate}",
        ]
    )


def _searches(transition: Transition) -> bool:
    """Return whether the transition looks at other tokens than the one that wakes it."""
    return len(transition.take) > 1 or transition.choose is not None


def _function(name: str, required: list[str], optional: list[str], lines: list[str]) -> tuple[str, list[str]]:
    """Return a function's source and its arguments. Of the `optional` ones, it takes those that its lines name.

    Loads of columns that nothing reads are dropped, which saves Numba much time.
    """
    mentions = Counter(re.findall(r"\w+", "\n".join(lines)))
    body = [f"    {line}\n" for line in lines if not (load := _LOAD.fullmatch(line)) or mentions[load[1]] > 1]
    arguments = required + [each for each in optional if each in mentions]
    return f"def {name}({', '.join(arguments)}):\n{''.join(body)}", arguments


class _Writer:
    def __init__(self, net: Net) -> None:
        self.net = net
        self.lines: list[str] = []
        self.depth = 0
        self.serial = itertools.count()
        self.priorities = sorted({transition.priority for transition in net.transitions}, reverse=True)
        self.groups = sorted({(place, t.priority) for t in net.transitions for place in t.take.values()})
        self.searched = {place for t in net.transitions if len(t.take) > 1 for place in t.take.values()}
        # The variables that a wake-up may change, and the values that a `return` gives after its code.
        self.state = ["size", "stamp", "fired", "spent", *(f"free_{p.name}" for p in net.places if not p.standing)]
        self.returned = "now"

    def emit(self, *lines: str) -> None:
        self.lines += ["    " * self.depth + line for line in lines]

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.emit(f"{header}:")
        self.depth += 1
        yield
        self.depth -= 1

    def functions(self) -> list[str]:
        """Return the source of each kind of wake-up, and then that of `simulate`."""
        net = self.net
        arrays = ["filled", "firings", *stores(net), *(f"tally_{name}" for name in net.tallies)]
        constants = [f"constant_{name}" for name in net.constants]
        wake_ups = [self.wake_up_function(number, arrays + constants) for number in range(len(self.groups))]
        self.lines, self.returned = [], "now"
        self.emit("np.random.seed(seed)")
        self.emit("now, size, stamp, fired, spent = 0.0, np.int64(0), np.int64(0), np.int64(0), False")
        for place in net.places:
            if not place.standing:
                self.emit(f"free_{place.name} = {self.filled(f'place_{place.name}')}")
                with self.block(f"for slot in range(1, free_{place.name})"):
                    self.admit(place.name, f"place_{place.name}[slot]._time")
        with self.block("while True"):
            self.next_wake_up()
            for number, ((name, _), (_, taken)) in enumerate(zip(self.groups, wake_ups, strict=True)):
                stamp = f"queues_{name}[token].stamp" if name in net.queued else f"place_{name}[token]._stamp"
                with self.block(f"if group == {number} and {stamp} == woken"):
                    self.emit(f"code, {', '.join(self.state)} = wake_up_{number}({', '.join(taken)})")
                    self.emit(f"if code != {_GOING_ON}: return code, now", "continue")
        simulate, _ = _function("simulate", ["until", "limit", "seed", *arrays], constants, self.lines)
        return [*(source for source, _ in wake_ups), simulate]

    def wake_up_function(self, number: int, given: list[str]) -> tuple[str, list[str]]:
        place, priority = self.groups[number]
        self.lines, self.returned = [], ", ".join(self.state)
        if place in self.net.queued:
            self.serve(place)
        else:
            self.wake(place, priority)
        self.emit(self.leave(_GOING_ON))
        return _function(f"wake_up_{number}", ["now", "token", *self.state], given, self.lines)

    def leave(self, code: int) -> str:
        return f"return np.int64({code}), {self.returned}"

    def next_wake_up(self) -> None:
        self.emit("if spent: size = _pop(agenda, size)", f"if size == 0: return {DEAD}, now")
        self.emit(f"if agenda[0].time > until: return {TIME_LIMIT}, until")
        self.emit(f"if fired >= limit: return {FIRING_LIMIT}, now")
        self.emit("now, group, token, spent = agenda[0].time, agenda[0].group, np.uint32(agenda[0].token), True")
        self.emit(f"woken = agenda[0].key & {(1 << runtime.STAMP_BITS) - 1}")

    def filled(self, store: str) -> str:
        return f"filled[{stores(self.net).index(store)}]"

    def check_capacity(self, store: str, used: str) -> None:
        self.emit(f"if {used} >= len({store}): {self.leave(stores(self.net).index(store))}")

    def bind(self, transition: Transition) -> Binding:
        return Binding(self.net, transition, f"b{next(self.serial)}", self.emit)

    def wake(self, place: str, priority: int) -> None:
        for transition in self.net.consumers(place):
            for variable, source in transition.take.items():
                if source == place and transition.priority == priority:
                    self.attempt(transition, variable)

    def attempt(self, transition: Transition, woken: str) -> None:
        """Fire the transition if some binding of the other arcs, oldest tokens first, passes the guard."""
        binding = self.bind(transition)
        slots = {name: "token" if name == woken else f"{binding.prefix}_slot_{name}" for name in transition.take}
        binding.load(woken, transition.take[woken], "token")
        with ExitStack() as loops:
            for variable, place in transition.take.items():
                if variable != woken:
                    rivals = [slots[name] for name in binding.tokens if transition.take[name] == place]
                    loops.enter_context(self.each_available(place, slots[variable], rivals))
                    binding.load(variable, place, slots[variable])
            with self.block(f"if {binding.guard()}"):
                for variable, place in transition.take.items():
                    self.remove(place, slots[variable])
                self.fire(binding, fused=())
                self.emit(self.leave(_GOING_ON))

    def bind_queued(self, place: str, slot: str) -> tuple[Binding, Least]:
        """Return the binding of a token in a queue to the transition that serves it, and that transition's choice."""
        transition = self.net.queued[place]
        assert transition.choose
        binding = self.bind(transition)
        binding.load(next(iter(transition.take)), place, f"np.uint32({slot})")
        return binding, transition.choose

    def serve(self, place: str) -> None:
        """Fire on the woken queue's chosen token, unless that has been delayed since. Then choose the next."""
        # While the queue is due at no time, the tokens that this firing puts into it do not wake it.
        self.emit(f"served = queues_{place}[token]", "chosen, served.due = np.uint32(served.chosen), -np.inf")
        with self.block("if chosen"):
            binding, choice = self.bind_queued(place, "chosen")
            with self.block(f"if ({binding.expression(choice.not_before)}) <= now"):
                self.emit(f"_dequeue(place_{place}, served, chosen)")
                self.remove(place, "chosen")
                self.fire(binding, fused=())
        # Times are compared by their bits, which is far quicker, and gives the same order for any that is not negative.
        self.emit(f"best, soonest, least, candidate = 0, {2**63 - 1}, 0, np.uint32(served.first)")
        with self.block("while candidate"):
            binding, choice = self.bind_queued(place, "candidate")
            row = f"place_{place}[candidate]"
            start = f"max(float({binding.expression(choice.not_before)}), max({row}._time, now))"
            self.emit(f"start = np.float64({start}).view(np.int64)")
            self.emit(f"rank = np.int64({binding.expression(choice.key)})")
            self.emit("if start - (rank < least) < soonest: best, soonest, least = np.int64(candidate), start, rank")
            self.emit(f"candidate = np.uint32({row}._next)")
        self.emit("served.chosen, served.stamp = best, 0")
        with self.block("if best"):
            self.emit("stamp += 1", "served.due, served.stamp = np.int64(soonest).view(np.float64), stamp")
            self.schedule(place, "served.due", "np.int64(token)")

    @contextmanager
    def each_available(self, place: str, slot: str, rivals: list[str]) -> Iterator[None]:
        self.emit(f"{slot} = 0")
        with self.block("while True"):
            self.emit(f"{slot} = place_{place}[{slot}]._next")
            self.emit(f"if {slot} == 0 or place_{place}[{slot}]._time > now: break")
            self.emit(*(f"if {slot} == {rival}: continue" for rival in rivals))
            yield

    def remove(self, place: str, slot: str) -> None:
        if place in self.searched:
            self.emit(f"_unlink(place_{place}, {slot})")
        self.emit(f"place_{place}[{slot}]._stamp = -1", f"place_{place}[{slot}]._next = free_{place} - {slot} - 1")
        self.emit(f"free_{place} = np.int64({slot})")

    def fire(self, binding: Binding, fused: tuple[str, ...]) -> None:
        transition = binding.transition
        binding.complete()
        self.emit("fired += 1", f"firings[{self.net.transitions.index(transition)}] += 1")
        for variable, use in transition.use.items():
            self.emit(*binding.token(use.becomes, binding.tokens[variable].colour).store(binding.row(variable)))
        for monitor in transition.monitors:
            self.observe(binding, monitor)
        # Fused consumers come last, so that they see this firing complete.
        for put in sorted(transition.put, key=lambda put: self.fusable(put, fused)):
            self.put(binding, put, fused)

    def observe(self, binding: Binding, monitor: Tally | Log) -> None:
        value = binding.expression(monitor.value)
        if isinstance(monitor, Tally):
            self.emit(f"tally_{monitor.name}[np.uint64({binding.expression(monitor.index)})] += {value}")
        else:
            log = f"log_{monitor.name}"
            count = self.filled(log)
            self.check_capacity(log, count)
            self.emit(f"{log}[{count}].time = now", f"{log}[{count}].value = {value}", f"{count} += 1")

    def fusable(self, put: Put, fused: tuple[str, ...]) -> bool:
        consumers = self.net.consumers(put.place)
        immediate = all(not _searches(t) and t.priority == self.priorities[0] for t in consumers)
        return bool(consumers) and immediate and not (put.delay or put.copies or put.place in fused)

    def put(self, binding: Binding, put: Put, fused: tuple[str, ...]) -> None:
        with ExitStack() as blocks:
            if put.copies:
                blocks.enter_context(self.block(f"for copy in range({binding.expression(put.copies)})"))
                binding.values["copy"] = "copy"
            if put.when:
                blocks.enter_context(self.block(f"if {binding.expression(put.when)}"))
            token = binding.token(put.token, self.net.place(put.place).colour)
            delay = binding.expression(put.delay) if put.delay else None
            if self.fusable(put, fused):
                self.hand_over(token, put.place, (*fused, put.place), lambda: self.store(token, put.place, delay))
            else:
                self.store(token, put.place, delay)

    def hand_over(self, token: Token, place: str, fused: tuple[str, ...], otherwise: Callable[[], None]) -> None:
        with ExitStack() as alternatives:
            for consumer in self.net.consumers(place):
                binding = self.bind(consumer)
                binding.tokens[next(iter(consumer.take))] = token
                if not consumer.guard:
                    self.fire(binding, fused)
                    return
                with self.block(f"if {binding.guard()}"):
                    self.fire(binding, fused)
                alternatives.enter_context(self.block("else"))
            otherwise()

    def store(self, token: Token, place: str, delay: str | None) -> None:
        due = "due" if delay else "now"
        if delay:
            self.emit(f"due = now + ({delay})", f"if not due >= now: {self.leave(NEGATIVE_DELAY)}")
        self.emit(f"slot = free_{place}")
        self.check_capacity(f"place_{place}", "slot")
        self.emit(f"row_{place} = place_{place}[np.uint64(slot)]", f"free_{place} = slot + 1 + row_{place}._next")
        self.emit(*token.store(f"row_{place}"), f"row_{place}._time = {due}")
        self.admit(place, due)

    def admit(self, place: str, due: str) -> None:
        self.emit("stamp += 1", f"place_{place}[np.uint64(slot)]._stamp = stamp")
        if place in self.net.queued:
            self.enqueue(place, due)
            return
        if place in self.searched:
            self.emit(f"_link(place_{place}, slot)")
        self.schedule(place, due, "slot")

    def enqueue(self, place: str, due: str) -> None:
        """Add a token to its queue. If it may be served no later than the chosen one, the queue must choose again."""
        binding, choice = self.bind_queued(place, "slot")
        self.emit(f"number = int({binding.expression(choice.queue)})")
        self.check_capacity(f"queues_{place}", "np.uint64(number)")
        self.emit(f"joined = queues_{place}[np.uint64(number)]", f"_enqueue(place_{place}, joined, slot)")
        with self.block(f"if joined.stamp == 0 or {due} <= joined.due"):
            self.emit(f"joined.chosen, joined.due, joined.stamp = 0, {due}, stamp")
            self.schedule(place, due, "number")

    def schedule(self, place: str, due: str, woken: str) -> None:
        """Add the wake-ups of a token or a queue, with the latest stamp."""
        for number, (source, priority) in enumerate(self.groups):
            if source == place:
                key = f"{self.priorities.index(priority) << runtime.STAMP_BITS} + stamp"
                self.check_capacity("agenda", "size")
                # Without the casts, Numba would compile the heap anew for each literal.
                self.emit(f"size = _schedule(agenda, size, bool(spent), {due}, {key}, {woken}, np.int64({number}))")
                self.emit("spent = False")
