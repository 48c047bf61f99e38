#include "format/container/notes.h"

namespace rewarp {

void Notes::addNote(Owned<schema::Note> added) {
  const auto key = std::pair(added.get().which(), added.get().getId());
  notes_[key] = std::move(added);
}

void Notes::forEachNote(const std::function<void(schema::Note::Reader)>& visit) const {
  for (const auto& [key, stored] : notes_) visit(stored.get());
}

schema::Note::Reader Notes::note(schema::Note::Which kind, std::uint32_t id) const {
  const auto found = notes_.find({kind, id});
  return found == notes_.end() ? schema::Note::Reader() : found->second.get();
}

std::string Notes::callName(std::uint32_t id) const { return text(note(schema::Note::CALL, id).getCall()); }

capnp::List<schema::Frame>::Reader Notes::site(std::uint32_t id) const {
  const auto found = note(schema::Note::SITE, id);
  return found.isSite() ? found.getSite() : capnp::List<schema::Frame>::Reader();
}

schema::Thread::Reader Notes::thread(std::uint32_t id) const {
  const auto found = note(schema::Note::THREAD, id);
  return found.isThread() ? found.getThread() : schema::Thread::Reader();
}

std::vector<std::string> Notes::remarks() const {
  std::vector<std::string> all;
  for (auto at = notes_.lower_bound({schema::Note::REMARK, 0}); at != notes_.end() && at->second.get().isRemark(); ++at)
    all.push_back(text(at->second.get().getRemark()));
  return all;
}

}  // namespace rewarp
