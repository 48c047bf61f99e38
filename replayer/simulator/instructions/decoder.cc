#include "replayer/simulator/instructions/decoder.h"

#include <fmt/core.h>
#include <algorithm>

#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/special_registers.h"

namespace rewarp::cpu {
namespace {

using NameKind = FunctionBuilder::Meaning::Kind;

void addStackBase(Warp& warp, const Instruction& instruction, Mask lanes) {
  const U64 address = warp.stackBase() + instruction.immediate;
  if (instruction[0].width == Width::Wide) {
    warp.broadcast(instruction[0], lanes, address);
  } else {
    warp.broadcast<U32>(instruction[0], lanes, address);
  }
}

void copyPredicate(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.set(instruction[0], lanes, warp.test(instruction[1]));
}

}  // namespace

Decoder::Decoder(FunctionBuilder& function, std::string_view words, std::span<const Term> terms)
    : function_(function), words_(words), opcode_(words.substr(0, words.find('.'))), terms_(terms) {
  for (words.remove_prefix(opcode_.size()); !words.empty(); words.remove_prefix(modifiers_.back().size() + 1)) {
    modifiers_.push_back(words.substr(1, words.find('.', 1) - 1));
  }
}

void Decoder::unsupported() const { throw BadPtx(fmt::format("it has the instruction {}", words_.substr(0, 120))); }

bool Decoder::take(std::string_view modifier) { return takeOne({modifier}).has_value(); }

std::optional<unsigned> Decoder::takeOne(std::initializer_list<std::string_view> modifiers) {
  const auto found = std::ranges::find_first_of(modifiers_, modifiers);
  if (found == modifiers_.end()) return std::nullopt;
  const unsigned position = std::ranges::find(modifiers, *found) - modifiers.begin();
  modifiers_.erase(found);
  return position;
}

Type Decoder::takeType() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = typeNamed(modifier); type && take(modifier)) return *type;
  }
  unsupported();
}

std::string_view Decoder::takeStarting(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && take(modifier)) return modifier;
  }
  return {};
}

const Term& Decoder::term(std::size_t index) const {
  if (index >= terms_.size()) unsupported();
  return terms_[index];
}

std::span<const Term> Decoder::vector(std::size_t index, std::size_t size) const {
  const Term& whole = term(index);
  const auto elements = whole.kind == Term::Kind::Vector ? std::span(whole.elements) : std::span(&whole, 1);
  if (elements.size() != size) unsupported();
  return elements;
}

bool Decoder::isPredicate(const Term& term) const {
  const auto meaning = function_.find(term.name);
  return meaning && meaning->kind == NameKind::Register && function_.registerAt(meaning->at).width == Width::Predicate;
}

Operand Decoder::constant(std::uint64_t bits, Type type) {
  return function_.linker.constant(widthOf(type) == Width::Narrow ? static_cast<U32>(bits) : bits, widthOf(type));
}

Operand Decoder::temporary(Type type) { return writing(function_.addRegister(widthOf(type), true)); }

Operand Decoder::carry(bool output) { return output ? writing(function_.carry()) : function_.carry(); }

Operand Decoder::named(const Term& term, Type type) {
  const Width width = widthOf(type);
  const auto meaning = function_.find(term.name);
  if (!meaning) return reading(emitSpecialRegister(*this, term.name, temporary(type)));
  if (meaning->kind == NameKind::Register) {
    const Operand found = function_.registerAt(meaning->at);
    if (term.value != 0 || found.width < width || (found.width != width && width == Width::Predicate)) unsupported();
    if (found.width == width) return found;
    const Operand low = temporary(type);
    emit(lanewise([](U64 a) -> U32 { return a; }), {low, found});
    function_.onlyHelps(RoutineDraft::Helper::Resizes);
    return reading(low);
  }
  if (width == Width::Predicate) unsupported();
  if (meaning->kind == NameKind::KernelParameter) return constant(meaning->at + term.value, type);
  if (meaning->kind == NameKind::Shared) return function_.linker.addressInShared(*meaning->variable, term.value, width);
  if (meaning->kind == NameKind::Stack) {
    const Operand address = temporary(type);
    emit(addStackBase, {address}).immediate = meaning->at + term.value;
    return reading(address);
  }
  if (width != Width::Wide) unsupported();
  return function_.linker.addressOfSymbol(meaning->at, term.value);
}

Operand Decoder::in(const Term& term, Type type) {
  if (term.kind == Term::Kind::Vector && term.elements.size() == 1) return in(term.elements[0], type);
  if (term.kind > Term::Kind::Double || (term.negated && type != Type::Pred)) unsupported();
  Operand operand = term.kind == Term::Kind::Name ? named(term, type) : constant(bitsOf(term, type), type);
  operand.negated = term.negated;
  return operand;
}

Operand Decoder::out(const Term& term, Type type) {
  if (term.kind == Term::Kind::Vector && term.elements.size() == 1) return out(term.elements[0], type);
  if (term.kind != Term::Kind::Name) unsupported();
  if (term.name == "_") return temporary(type);
  const auto meaning = function_.find(term.name);
  if (!meaning || meaning->kind != NameKind::Register) {
    throw BadPtx(fmt::format("it writes to {}, which is no register", term.name));
  }
  const Operand found = writing(function_.registerAt(meaning->at));
  if (found.width == widthOf(type)) return found;
  if (found.width != Width::Wide || type == Type::Pred) unsupported();
  return extensions_.emplace_back(Extension{temporary(type), found, isSigned(type)}).from;
}

Instruction& Decoder::emit(Handler run, const std::vector<Operand>& operands, std::uint32_t mode) {
  Instruction& instruction = function_.emit(run, operands, mode);
  instruction.ordering = ordering;
  return instruction;
}

bool Decoder::isWatched() const { return function_.linker.module.isWatched(); }

void Decoder::emitCopy(Operand to, Operand from) {
  if (to.width == Width::Predicate) {
    emit(copyPredicate, {to, from});
    return;
  }
  emit(to.width == Width::Wide ? lanewise([](U64 a) { return a; }) : lanewise([](U32 a) { return a; }), {to, from});
  function_.onlyCopies();
}

Instruction& Decoder::emitCollective(Handler run, const std::vector<Operand>& operands, std::uint32_t mode) {
  Instruction& instruction = emit(Warp::gather, operands, mode);
  instruction.whenGathered = run;
  return instruction;
}

void Decoder::markInexact() { function_.linker.kernel.inexact = true; }

void Decoder::finish() {
  if (!modifiers_.empty()) unsupported();
  for (const auto& [from, to, bySign] : extensions_) {
    emit(bySign ? lanewise([](S32 a) -> S64 { return a; }) : lanewise([](U32 a) -> U64 { return a; }),
         {to, reading(from)});
    function_.onlyHelps(RoutineDraft::Helper::Resizes);
  }
}

}  // namespace rewarp::cpu
