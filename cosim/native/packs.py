"""Stepping lanes together. They queue, are copied into a pack while their solver needs nothing else, and copied back.

A lane takes the very same steps in a pack as alone, so where it runs changes nothing but the time taken.
"""

from cosim.native.compiler import compiled
from cosim.native.frames import heartbeat_at
from cosim.native.instance import FIRST_MOVING, INSTANCE, instance_at
from cosim.native.integration import conclude_step, finish_span, plan_step
from cosim.native.kernels import DISCRETE, HOME, kernels_at, run
from cosim.native.memory import JUMPED, Record, address_of, call, layout, record_at, words
from cosim.native.runtime import call_external

# `record` and `block` are the interleaved copies of the lanes' own. A span is a first word of a block and a count.
PACK = layout(words="coast width record block row members queue queued spans_in spans_out work_span")
_pack_at = record_at(PACK)
_RECORD_WORDS, _CONTEXT = INSTANCE.itemsize // 8, INSTANCE.fields["context"][1] // 8  # type: ignore[index]
_LEAST_EVALUATIONS = 12  # in a lane's recent steps, or copying would cost more than a pack saves
_MANY_STATES, _LEAST_WITH_MANY = 48, 4  # such a model comes from a library, whose evaluations are dear


@compiled
def _copy_span(home: int, packed: int, width: int, first: int, count: int, inwards: bool) -> None:
    own, interleaved = words(home + 8 * first), words(packed + 8 * first * width)
    for index in range(count if inwards else 0):
        interleaved[index * width] = own[index]
    for index in range(0 if inwards else count):
        own[index] = interleaved[index * width]


@compiled
def _copy(pack: Record, place: int, inwards: bool) -> None:
    fmu, block = instance_at(words(pack.members)[place]), pack.block + 8 * place
    _copy_span(
        address_of(fmu), pack.record + 8 * place, pack.width, FIRST_MOVING, _RECORD_WORDS - FIRST_MOVING, inwards
    )
    spans = words(pack.spans_in if inwards else pack.spans_out)
    for span in range(spans[0]):
        _copy_span(fmu.x, block, pack.width, spans[2 * span + 1], spans[2 * span + 2], inwards)
    if fmu.has_work:
        _copy_span(fmu.x, block, pack.width, words(pack.work_span)[0], words(pack.work_span)[1], inwards)
    words(pack.row)[HOME * pack.width + place] = fmu.row


@compiled
def enqueue(fmu: Record) -> bool:
    """For a lane whose span has begun. Says whether it has not failed."""
    # It fades slowly: where an action holds for several spans, the costly one comes after the cheapest.
    pack, fmu.effort = _pack_at(fmu.pack), max(fmu.evaluations - fmu.earlier_evaluations, fmu.effort * 7 // 8)
    fmu.earlier_evaluations, fmu.due = fmu.evaluations, plan_step(fmu)
    if fmu.due > 0 and fmu.effort >= (_LEAST_EVALUATIONS if fmu.state_count <= _MANY_STATES else _LEAST_WITH_MANY):
        words(pack.queue)[pack.queued] = address_of(fmu)
        pack.queued += 1
    else:
        _finish_alone(fmu)
    return fmu.due >= 0


@compiled
def _finish_alone(fmu: Record) -> None:
    heartbeat_at(fmu.heartbeat).lane = fmu.lane
    fmu.due = 0 if finish_span(fmu, fmu.due) else -1


@compiled
def _admit(pack: Record, place: int, address: int) -> bool:
    fmu = instance_at(address)
    heartbeat_at(fmu.heartbeat).lane = fmu.lane
    if not (fmu.fresh & DISCRETE or run(fmu, kernels_at(fmu.kernels).discrete, 0)):
        _finish_alone(fmu)
        return False
    fmu.fresh |= DISCRETE
    words(pack.members)[place] = address
    _copy(pack, place, True)
    return True


@compiled
def drain(pack_address: int) -> None:
    """Takes every queued lane to the end of its span, or to its failure, which leaves its `due` negative."""
    pack, lanes, count = _pack_at(pack_address), 0, 0
    members = words(pack.members)
    if not pack.queued:
        return
    while count + pack.queued > 1:
        for place in range(pack.width):
            if pack.queued and not lanes >> place & 1:
                pack.queued -= 1
                lanes |= _admit(pack, place, words(pack.queue)[pack.queued]) << place
        first = 0
        while first < pack.width - 1 and not lanes >> first & 1:
            first += 1
        coasting, count = _coast(pack, instance_at(members[first]), lanes) if lanes else 0, 0
        for place in range(pack.width):
            if lanes >> place & 1 and not _go_on(pack, place, coasting):
                lanes ^= 1 << place
            count += lanes >> place & 1
    for place in range(pack.width):
        if lanes >> place & 1:
            _copy(pack, place, False)
            _finish_alone(instance_at(members[place]))
    if pack.queued:
        pack.queued = 0
        _finish_alone(instance_at(words(pack.queue)[0]))


@compiled
def _coast(pack: Record, fmu: Record, lanes: int) -> int:
    """One solver step. The lanes that can go straight on, or JUMPED."""
    heartbeat_at(fmu.heartbeat).beats += 1
    words(pack.record)[_CONTEXT * pack.width] = fmu.context
    if kernels_at(fmu.kernels).calls_externals:
        return call_external(fmu, pack.coast, pack.record // pack.width, lanes, 0)
    return call(pack.coast, (pack.record // pack.width, lanes))


@compiled
def _go_on(pack: Record, place: int, coasting: int) -> bool:
    """Whether the lane at this place stays there."""
    fmu = instance_at(words(pack.members)[place])
    if coasting == JUMPED:  # some lane's C code has failed. Each starts again from where it came in
        _finish_alone(fmu)
        return False
    if coasting >> place & 1:
        return True
    _copy(pack, place, False)
    heartbeat_at(fmu.heartbeat).lane = fmu.lane
    fmu.due = plan_step(fmu) if conclude_step(fmu) else -1
    return fmu.due > 0 and _admit(pack, place, address_of(fmu))
