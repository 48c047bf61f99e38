#include "replayer/diff/parameter_types.h"

#include "format/model/names.h"

namespace rewarp::diff {

std::vector<Parameter> parametersOf(const Program& program, VertexId launch) {
  const auto function = program.graph().objects().function(program.vertex(launch).work.getLaunch().getFunction());
  std::vector<std::string> types = parameterTypes(text(function.getName()));
  if (types.size() != function.getParameters().size()) types.assign(function.getParameters().size(), "");
  std::vector<Parameter> parameters;
  for (const auto parameter : function.getParameters())
    parameters.push_back({Range::sized(parameter.getOffset(), parameter.getSize()), types[parameters.size()]});
  return parameters;
}

ElementType elementTypeNamed(std::string_view type) {
  using enum schema::ElementType;
  static const std::map<std::string_view, ElementType> types = {{"bool", BOOLEAN},
                                                                {"char", INT8},
                                                                {"signed char", INT8},
                                                                {"unsigned char", UINT8},
                                                                {"short", INT16},
                                                                {"unsigned short", UINT16},
                                                                {"int", INT32},
                                                                {"unsigned int", UINT32},
                                                                {"long", INT64},
                                                                {"long long", INT64},
                                                                {"unsigned long", UINT64},
                                                                {"unsigned long long", UINT64},
                                                                {"float", FLOAT32},
                                                                {"double", FLOAT64},
                                                                {"__half", FLOAT16},
                                                                {"__nv_bfloat16", BFLOAT16}};
  for (const std::string_view qualifier : {" volatile", " const"}) {
    if (type.ends_with(qualifier)) type.remove_suffix(qualifier.size());
  }
  return types.contains(type) ? types.at(type) : UNKNOWN;
}

ElementType typePointedTo(const Program& program, VertexId work, Range bytes) {
  if (!program.vertex(work).work.isLaunch()) return ElementType::UNKNOWN;
  const ByteView arguments = view(program.vertex(work).work.getLaunch().getParameters());
  for (const auto& [place, type] : parametersOf(program, work)) {
    if (!type.ends_with('*') || place.size() != 8 || place.end > arguments.size()) continue;
    if (bytes.holds(loadUnaligned<std::uint64_t>(&arguments[place.begin])))
      return elementTypeNamed(std::string_view(type).substr(0, type.size() - 1));
  }
  return ElementType::UNKNOWN;
}

}  // namespace rewarp::diff
