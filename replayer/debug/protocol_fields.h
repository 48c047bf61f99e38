// The members that protocol.capnp carries.
#pragma once

#include "replayer/debug/protocol.capnp.h"
#include "replayer/debug/protocol.h"
#include "replayer/run/worker_protocol_fields.h"

namespace rewarp {

REWARP_MESSAGE_FIELDS(debug::GpuThread, launch, block, thread);
REWARP_MESSAGE_FIELDS(debug::Place, bytes, owner);
REWARP_MESSAGE_FIELDS(debug::Breakpoint, kind, label, condition, work, functions, line, place, shown, type, expression,
                      declarations, reads, writes, by, other, level, skipsFirst, choosesThread, sites);
REWARP_MESSAGE_FIELDS(debug::Search, breakpoints, focus, until, lastBefore);
REWARP_MESSAGE_FIELDS(debug::Hit, breakpoint, moment, thread, isOfFocus, level, lines, source, collective);
REWARP_MESSAGE_FIELDS(debug::Stop, moment, isPause, isEnd, hits, passedOver, culprit, handOvers, hasFailed);
REWARP_MESSAGE_FIELDS(debug::Selection, focus, level, source);
REWARP_MESSAGE_FIELDS(debug::Step, size, backwards);
REWARP_MESSAGE_FIELDS(debug::Query, kind, argument, format, step, view, start, count, line);
REWARP_MESSAGE_FIELDS(debug::StackFrame, function, line, level, isOwn);
REWARP_MESSAGE_FIELDS(debug::Variable, name, type, value, expression, address, namedChildren, indexedChildren);
REWARP_MESSAGE_FIELDS(debug::Answer, lines, breakpoints, view, moment, continuation, variables, frames, threads,
                      memory);
REWARP_MESSAGE_FIELDS(debug::Request, kind, search, query, job, sourceFolders);
REWARP_MESSAGE_FIELDS(debug::Response, stop, answer, error);

}  // namespace rewarp
