#include "report/report_json.h"

#include "report/result_fields.h"
#include "support/text.h"

namespace opsweep {
namespace {

void fields(BackendInfo& b, auto& io) {
  io.required("name", b.name);
  io("device", b.device);
  io("driver", b.driver);
  io("emulated", b.emulated);
  io.optional("plugin", b.plugin);
}

void fields(HostInfo& h, auto& io) {
  io("name", h.name);
  io("system", h.system);
  io("arch", h.arch);
  io("cpu", h.cpu);
  io("cores", h.cores);
  io("governor", h.governor);
}

void fields(Shard& s, auto& io) {
  io("index", s.index);
  io("count", s.count);
}

void fields(Model& m, auto& io) {
  io("name", m.name);
  io("file", m.file);
  io("runtime", m.runtime);
  io.optional("covered", m.covered);
  io("left_out", m.left_out);
}

void fields(Context& c, auto& io) {
  io("version", c.version);
  io("action", c.action);
  io("command", c.command);
  io("seed", c.seed);
  io("tolerance", c.tolerance);
  io.optional("arithmetic", c.arithmetic);
  io("date", c.date);
  io("host", c.host);
  io("labels", c.labels);
  io("backends", c.backends);
  io("selection", c.selection);
  io("shard", c.shard);
  io.optional("variant", c.variant);
  io("threads", c.threads);
  io("repeat", c.repeat);
  io.optional("tuning", c.tuning);
  io.optional("cl_source", c.cl_source);
  io("build", c.build);
  io("require_support", c.require_support);
  io.optional("cache", c.cache);
  io.optional("max_time", c.max_time);
  io.optional("model", c.model);
}

class Writer {
 public:
  template <class T>
  static Json write(T& value) {
    if constexpr (std::is_same_v<T, double>) {
      return number_to_json(value);
    } else if constexpr (std::is_enum_v<T>) {
      return name_of(value);
    } else if constexpr (std::is_constructible_v<Json, T>) {
      return value;
    } else if constexpr (requires { value.begin(); }) {
      Json array = Json::array();
      for (auto& item : value) array.push_back(write(item));
      return array;
    } else {
      Writer writer;
      fields(value, writer);
      return std::move(writer.object_);
    }
  }

  void operator()(const char* key, auto& value) { object_[key] = write(value); }
  void required(const char* key, auto& value) { (*this)(key, value); }
  void verbatim(const char* key, const std::string& text) {
    object_[key] = text.empty() ? Json::object() : Json::parse(text);
  }

  void optional(const char* key, auto& value) {
    if (!value.empty()) (*this)(key, value);
  }

  void optional(const char* key, std::integral auto& value) {
    if (value) (*this)(key, value);
  }

  template <class T>
  void optional(const char* key, std::optional<T>& value) {
    if (value) (*this)(key, *value);
  }

 private:
  Json object_ = Json::object();
};

/// A missing field keeps its default, and an unknown one is passed over: later releases may add fields.
class Reader {
 public:
  explicit Reader(const Json& object) : object_(object) {
    if (!object.is_object()) throw UsageError("expected an object, not {}", object.type_name());
  }

  template <class T>
  static void read(const Json& json, T& value) {
    if constexpr (std::is_same_v<T, double>) {
      value = json.is_string() ? parse_number(json.get<std::string>()) : json.get<double>();
    } else if constexpr (std::is_enum_v<T>) {
      constexpr auto names = choice_names(T{});
      const auto* found = std::ranges::find(names, json.get<std::string>());
      if (found == names.end()) throw UsageError("there is no status {}", in_quotes(json.get<std::string>()));
      value = static_cast<T>(found - names.begin());
    } else if constexpr (std::is_constructible_v<Json, T>) {
      json.get_to(value);
    } else if constexpr (requires { value.emplace_back(); }) {
      for (const Json& item : json) read(item, value.emplace_back());
    } else {
      Reader reader(json);
      fields(value, reader);
    }
  }

  void operator()(const char* key, auto& value) {
    if (const auto found = object_.find(key); found != object_.end()) read(*found, value);
  }

  void required(const char* key, auto& value) {
    if (!object_.contains(key)) throw UsageError("the key \"{}\" is missing", key);
    (*this)(key, value);
  }

  void optional(const char* key, auto& value) { (*this)(key, value); }

  template <class T>
  void optional(const char* key, std::optional<T>& value) {
    if (object_.contains(key)) (*this)(key, value.emplace());
  }

  void verbatim(const char* key, std::string& text) { text = to_text(object_.value(key, Json::object())); }

 private:
  const Json& object_;
};

template <class T>
Json written(T value) {
  return Writer::write(value);
}

template <class T>
T read_as(const Json& json) {
  T value;
  Reader::read(json, value);
  return value;
}

}  // namespace

Json counts_to_json(const Counts& counts) {
  Json json = {{"total", counts.total()}};
  for (std::size_t i = 0; i < counts.by_status.size(); ++i)
    json[std::string(choice_names(Status{}).at(i))] = counts.by_status.at(i);
  json["rejected"] = counts.rejections;
  return json;
}

Json result_to_json(const Result& result) { return written(result); }
Result result_from_json(const Json& json) { return read_as<Result>(json); }
Json backend_to_json(const BackendInfo& backend) { return written(backend); }
BackendInfo backend_from_json(const Json& json) { return read_as<BackendInfo>(json); }
Json context_to_json(const Context& context) { return written(context); }
Context context_from_json(const Json& json) { return read_as<Context>(json); }

}  // namespace opsweep
