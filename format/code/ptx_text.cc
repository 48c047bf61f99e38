#include "format/code/ptx_text.h"

#include <map>
#include <utility>

#include "format/code/fatbin.h"

namespace rewarp {
namespace {

std::string_view takeWord(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n{};,("));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

// From `at`, which is in a function's head, to the end of its body. Empty for a declaration.
std::string_view bodyFrom(std::string_view ptx, std::size_t at) {
  const std::size_t begin = ptx.find_first_of("{;", at);
  if (begin == std::string_view::npos || ptx[begin] == ';') return {};
  std::size_t end = begin + 1;
  for (int depth = 1; depth > 0 && end < ptx.size(); ++end) depth += (ptx[end] == '{') - (ptx[end] == '}');
  return ptx.substr(begin, end - begin);
}

std::map<std::string_view, std::string_view> bodiesOfFunctions(std::string_view ptx) {
  constexpr std::string_view kHead = ".func ";
  std::map<std::string_view, std::string_view> bodies;
  for (std::size_t at = ptx.find(kHead); at != std::string_view::npos; at = ptx.find(kHead, at + 1)) {
    std::string_view head = ptx.substr(at + kHead.size());
    const auto skipTo = [&](std::size_t place) { head.remove_prefix(std::min(place, head.size())); };
    skipTo(head.find_first_not_of(' '));
    if (head.starts_with('(')) skipTo(head.find_first_not_of(") ", head.find(')')));  // what it returns
    if (const std::string_view body = bodyFrom(ptx, at); !body.empty()) bodies[takeWord(head)] = body;
  }
  return bodies;
}

}  // namespace

std::string ptxOfParts(const std::vector<Bytes>& parts) {
  std::string ptx;
  for (const Bytes& part : parts) {
    const std::vector<CodeForm> forms = codeForms(part);
    const auto form = std::ranges::find_if(forms, &CodeForm::isPtx);
    if (form != forms.end()) ptx += textOfBytes(form->unpack());
  }
  return ptx;
}

std::string_view headOfKernel(std::string_view ptx, std::string_view kernel) {
  const std::string start = ".entry " + std::string(kernel) + "(";
  // A declaration may come first.
  for (std::size_t at = ptx.find(start); at != std::string_view::npos; at = ptx.find(start, at + 1)) {
    const std::size_t end = ptx.find_first_of("{;", at);
    if (end != std::string_view::npos && ptx[end] == '{') return ptx.substr(at, end - at);
  }
  return {};
}

void forEachWordOfKernel(std::string_view ptx, std::string_view kernel,
                         const std::function<void(std::string_view)>& visit) {
  const std::string_view head = headOfKernel(ptx, kernel);
  if (head.empty()) return;
  std::vector<std::string_view> bodies = {bodyFrom(ptx, head.data() - ptx.data())};
  std::map<std::string_view, std::string_view> unread;
  if (bodies.front().find("call") != std::string_view::npos) unread = bodiesOfFunctions(ptx);
  while (!bodies.empty()) {
    std::string_view rest = bodies.back();
    bodies.pop_back();
    while (!rest.empty()) {
      const std::string_view word = takeWord(rest);
      visit(word);
      if (const auto called = unread.extract(word)) bodies.push_back(called.mapped());
      if (word != ".callprototype") continue;
      for (const auto& [name, body] : std::exchange(unread, {})) bodies.push_back(body);  // a call through a pointer
    }
  }
}

}  // namespace rewarp
