#include "io/vector_folder.h"

#include <filesystem>
#include <set>

#include "harness/verdict/result.h"
#include "io/files.h"
#include "io/npy.h"
#include "support/json.h"
#include "support/text.h"

namespace opsweep {
namespace {

namespace fs = std::filesystem;

/// A folder may come from anywhere, so neither ".." nor a link may lead out of it.
std::string path_inside(const fs::path& root, const Node& node) {
  std::string relative = node.text();
  std::ranges::replace(relative, '\\', '/');  // As Windows writes paths.
  std::error_code error;
  const fs::path path = fs::weakly_canonical(root / relative, error);
  const fs::path from_root = path.lexically_relative(root);
  if (error || fs::path(relative).is_absolute() || from_root.empty() || *from_root.begin() == "..") {
    node.fail(fmt::format("the path {} leads outside the folder", in_quotes(relative)));
  }
  return path;
}

Params read_params(const Node& node, const OperatorKeys& op) {
  Params params;
  for (const auto& member : node.members()) {
    const ParamSpec spec = node.placing([&] { return op.key(member.first); });
    if (params.has(spec.name)) node.fail(fmt::format("the key {} is repeated", in_quotes(spec.name)));
    params.set(spec.name, member.second.value(spec));
  }
  return params;
}

Arithmetic read_arithmetic(const Node& owner, const Arithmetic& otherwise) {
  const std::optional<Node> node = owner.find("arithmetic");
  try {
    return node ? parse_arithmetic(node->text()) : otherwise;
  } catch (const InvalidArgument& error) {
    node.value_or(owner).fail(error.what());
  }
}

std::vector<double> read_times(const Node& node) {
  std::vector<double> times;
  for (const Node& item : node.items()) {
    if (!item.json().is_number() || !(item.json().get<double>() > 0))
      item.fail(fmt::format("a time must be a number of nanoseconds above 0, not {}", to_text(item.json())));
    times.push_back(item.json().get<double>());
  }
  return times;
}

SweepCase read_operator_case(const fs::path& root, const Node& node) {
  const std::string& op_name = node.at("op").text();
  const OperatorKeys& op = *node.placing([&] { return &operator_keys(op_name); });
  if (const std::optional<Node> bound = node.find("bound"))
    bound->fail(fmt::format(R"({} has bounds of its own; a file of them needs "op": "custom")", op.name));
  const std::optional<Node> given = node.find("params");
  const Params params = given ? read_params(*given, op) : Params{};
  std::vector<std::pair<std::string, std::string>> inputs;
  for (const auto& member : node.at("inputs").members())
    inputs.emplace_back(member.first, path_inside(root, member.second));
  if (const std::optional<Node> expected = node.find("expected")) path_inside(root, *expected);
  return node.placing([&] { return case_from_files(op, params, inputs); });
}

/// Its `inputs` and `params` are for whoever computes it, and are not read.
SweepCase read_custom_case(const fs::path& root, const Node& node) {
  if (const std::optional<Node> arithmetic = node.find("arithmetic"))
    arithmetic->fail("a custom case is judged by its bound alone; put what the arithmetic needs into that");
  SweepCase entry = custom_case();
  entry.files = {{path_inside(root, node.at("expected")), path_inside(root, node.at("bound"))}};
  return entry;
}

SweepCase read_entry(const fs::path& root, const Node& node, const Arithmetic& of_the_folder) {
  node.allow_keys(
      {"id", "op", "params", "inputs", "expected", "bound", "output", "unsupported", "arithmetic", "time_ns", "note"});
  const bool custom = normal_name(node.at("op").text()) == custom_op;
  SweepCase entry = custom ? read_custom_case(root, node) : read_operator_case(root, node);
  if (const std::optional<Node> id = node.find("id")) entry.name = id->text();
  CaseFiles files = entry.files.value_or(CaseFiles{});
  if (const std::optional<Node> output = node.find("output")) files.output = path_inside(root, *output);
  if (const std::optional<Node> times = node.find("time_ns")) files.times_ns = read_times(*times);
  if (const std::optional<Node> reason = node.find("unsupported")) {
    if (!reason->json().is_string() || trim(reason->text()).empty())
      reason->fail(R"(give the reason as text, such as "no f16 kernel", or leave the key out)");
    files.unsupported = reason->text();
  }
  files.arithmetic = read_arithmetic(node, of_the_folder);
  entry.files = std::move(files);
  return entry;
}

/// Calls `read` with the root of the folder's cases.json.
template <class Read>
auto read_index(const std::string& folder, Read read) {
  const std::string index = fs::path(folder) / "cases.json";
  const std::string text = read_file(index);
  return at_place(index, [&] {
    const Json json = parse_json(text);
    const Node root(json);
    root.check_schema("opsweep-vectors");
    root.allow_keys({"schema", "$schema", "cases", "backend", "arithmetic", "model", "note"});
    return read(root);
  });
}

/// The type that the keys give an input, for a file that holds only its bits. Unless it has a key of its own, an input
/// beside one of bf16 or 8-bit floats is taken to be like it.
std::optional<DataType> meant_type(const OperatorKeys& op, const Params& params, const std::string& input) {
  const auto shared_key = op.recipe.type_keys.find(input);
  for (const std::string& key :
       {input + "_dtype", shared_key != op.recipe.type_keys.end() ? shared_key->second : "", std::string("dtype")}) {
    if (const Value* name = params.find(key)) return datasets::main_tensor({{"dtype", *name}}).dtype;
  }
  return std::nullopt;
}

HostTensor rounded_reference(const SweepCase& valid, const std::vector<HostTensor>& inputs) {
  HostTensor expected(validate(valid.operation, valid.inputs));
  compute_reference(valid.operation, valid.inputs, data_of(inputs), [&](const ReferenceBlock& block) {
    for (const Expected& element : block.elements)
      store_element(block.read_as, expected.bytes().data(), element.index, element.value);
  });
  return expected;
}

}  // namespace

std::optional<Model> read_folder_model(const std::string& folder) {
  return read_index(folder, [](const Node& root) -> std::optional<Model> {
    // No verdict depends on it, so whatever is not as the importers write it is passed over.
    const std::optional<Node> given = root.find("model");
    if (!given || !given->json().is_object()) return std::nullopt;
    const auto member = [&](const char* key) { return given->json().value(key, Json()); };
    const auto text = [&](const char* key) { return member(key).is_string() ? member(key).get<std::string>() : ""; };
    return Model{text("name"), text("file"), text("runtime"),
                 member("covered").is_number() ? std::optional(member("covered").get<double>()) : std::nullopt,
                 member("left_out").size()};
  });
}

BackendInfo read_folder_backend(const std::string& folder) {
  return read_index(folder, [](const Node& root) {
    BackendInfo backend{.name = "files", .device = "outputs in a vector folder"};
    const std::optional<Node> given = root.find("backend");
    if (!given) return backend;
    const bool described = given->json().is_object();
    if (described) {
      given->allow_keys({"name", "device", "driver"});
      if (const std::optional<Node> device = given->find("device")) backend.device = device->text();
      if (const std::optional<Node> driver = given->find("driver")) backend.driver = driver->text();
    }
    backend.name = trim((described ? given->at("name") : *given).text());
    if (backend.name.empty()) given->fail("the name is empty");
    return backend;
  });
}

std::vector<SweepCase> read_vector_folder(const std::string& folder) {
  return read_index(folder, [&](const Node& root) {
    const fs::path root_path = fs::canonical(folder);
    const Arithmetic arithmetic = read_arithmetic(root, {});
    std::vector<SweepCase> cases;
    std::set<std::string> names;
    for (const Node& node : root.at("cases").items()) {
      SweepCase& entry = cases.emplace_back(read_entry(root_path, node, arithmetic));
      // Results are told apart by name, and two cases may differ in their data alone.
      while (!names.insert(entry.name).second) entry.name += fmt::format("@{}", cases.size());
    }
    return cases;
  });
}

SweepCase case_from_files(const OperatorKeys& op, Params params,
                          const std::vector<std::pair<std::string, std::string>>& inputs) {
  const std::vector<InputSpec>& specs = operator_info(op.name).inputs;
  std::map<std::string, std::string> paths;
  for (const auto& [typed, path] : inputs) {
    const std::string name = match_name(typed, names_of(specs), op.name, "input");
    if (!paths.emplace(name, path).second) throw UsageError("the input {} is given twice", name);
    const std::string& enabler = std::ranges::find(specs, name, &InputSpec::name)->enabled_by;
    if (enabler.empty()) continue;
    if (!params.get_or(enabler, true)) throw UsageError("the input {} is given, but {} is false", name, enabler);
    params.set(enabler, true);
  }

  CaseFiles files;
  std::vector<TensorInfo> infos;
  for (const InputSpec& spec : specs) {
    if (!spec.enabled_by.empty() && !params.get_or(spec.enabled_by, false)) {
      params.set(spec.enabled_by, false);
      continue;
    }
    if (!paths.contains(spec.name)) throw UsageError("{} needs the input {}", op.name, spec.name);
    infos.push_back(read_npy_info(files.inputs.emplace_back(paths[spec.name]), meant_type(op, params, spec.name)));
  }
  SweepCase made = make_case_for_files(op, params, infos);
  if (!made.rejection.empty()) throw UsageError("{}", made.rejection);
  made.files = std::move(files);
  return made;
}

std::vector<HostTensor> load_inputs(const SweepCase& valid, std::uint64_t seed, int threads) {
  if (!valid.files) return make_inputs(valid, seed, threads);
  std::vector<HostTensor> inputs;
  for (const std::string& path : valid.files->inputs) {
    const TensorInfo& wanted = valid.inputs.at(inputs.size());
    const TensorInfo& found = inputs.emplace_back(read_npy(path, wanted.dtype)).info();
    if (found.dtype != wanted.dtype || found.shape != wanted.shape)
      throw UsageError("{} changed during the sweep", path);
  }
  return inputs;
}

void write_case_inputs(const std::string& folder, const std::string& subfolder, const SweepCase& valid,
                       const std::vector<HostTensor>& inputs) {
  const fs::path place = fs::path(folder) / subfolder;
  std::error_code reported_by_the_first_write;
  fs::create_directories(place, reported_by_the_first_write);
  const std::vector<InputSpec> specs = inputs_of(valid.operation);
  for (std::size_t i = 0; i < inputs.size(); ++i) write_npy(place / (specs[i].name + ".npy"), inputs[i]);
}

void write_case_tensors(const std::string& folder, const std::string& subfolder, const SweepCase& valid,
                        const std::vector<HostTensor>& inputs, const HostTensor* output) {
  write_case_inputs(folder, subfolder, valid, inputs);
  const fs::path place = fs::path(folder) / subfolder;
  write_npy(place / "expected.npy", rounded_reference(valid, inputs));
  if (output != nullptr) write_npy(place / "output.npy", *output);
}

void VectorIndex::add(const SweepCase& valid, const std::string& name, const std::string& subfolder, bool has_expected,
                      const std::string& arithmetic) {
  Json inputs = Json::object();
  for (const InputSpec& spec : inputs_of(valid.operation))
    inputs[spec.name] = fmt::format("{}/{}.npy", subfolder, spec.name);
  Json entry = {
      {"id", name}, {"op", valid.operation.name}, {"params", params_to_json(valid.params)}, {"inputs", inputs}};
  if (has_expected) entry["expected"] = subfolder + "/expected.npy";
  entry["output"] = subfolder + "/output.npy";
  if (is_declared(arithmetic)) entry["arithmetic"] = arithmetic;
  entries_.push_back(to_text(entry));
}

void VectorIndex::write(const std::string& folder) const {
  write_file(fs::path(folder) / "cases.json",
             fmt::format("{{\"schema\": \"opsweep-vectors/1\", \"cases\": [\n{}\n]}}\n", join(entries_, ",\n")));
}

}  // namespace opsweep
