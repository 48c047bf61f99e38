#include "recorder/supervisor/sealing.h"

#include "format/base/file.h"
#include "recorder/supervisor/symbolizer.h"

namespace rewarp {

std::string sealTrace(TraceWriter& writer, const Notes& notes, schema::Ending::Builder ending,
                      std::optional<LatestSnapshot> latest, std::uint64_t sizeLimit) {
  Symbolizer symbolizer;
  const auto name = [&](capnp::List<schema::Frame>::Builder frames) {
    for (auto frame : frames) symbolizer.name(frame);
  };
  notes.forEachNote([&](schema::Note::Reader note) {
    if (!note.isSite()) return;
    Draft<schema::Note> named;
    named.root().setId(note.getId());
    symbolizer.nameSite(note.getSite(), named.root());
    writer.addNote(named.encode());
  });
  for (auto thread : ending.getThreads()) name(thread.getStack());
  for (auto stream : ending.getStreams()) name(stream.getStack());
  std::string leftOut = latest ? latest->addTo(writer, sizeLimit) : "";
  latest.reset();  // which frees the second file's room on the disk
  writer.seal(ending.asReader());
  return leftOut;
}

// The open file outlasts its replacement by a newer window.
std::function<void()> prepareCopy(Window& window, const Notes& notes, schema::Ending::Reader ending, std::string path) {
  Window::File& file = window.file();
  file.writer.flush();
  return [source = std::make_shared<InputFile>(file.path), chunks = file.writer.chunks(), header = file.header, notes,
          ending = Owned<schema::Ending>(ending), path = std::move(path), latest = window.latest()] {
    replaceFile(path, [&](const std::string& unfinished) {
      TraceWriter writer(std::make_unique<PrivateFile>(unfinished), header.get());
      for (const IndexEntry& chunk : std::span(chunks).subspan(1)) writer.copyChunk(*source, chunk);
      sealTrace(writer, notes, Draft<schema::Ending>(ending.get()).root(), latest, 0);
    });
  };
}

}  // namespace rewarp
