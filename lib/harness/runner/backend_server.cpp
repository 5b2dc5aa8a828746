#include "harness/runner/backend_server.h"

#include <omp.h>

#include <cerrno>
#include <chrono>
#include <utility>

#include "harness/cases/case.h"
#include "harness/runner/buffer_pool.h"
#include "harness/runner/process_state.h"
#include "harness/timing/control.h"
#include "support/json.h"

namespace opsweep {
namespace {

class BackendServer {
 public:
  BackendServer(SharedArea& shared, std::function<Backend(int)> open) : shared_(shared), open_(std::move(open)) {
    buffers_.host_memory().report_stray_accesses(shared);
  }

  Json reply_to(const Json& steps) {
    Json reply = {{"answers", Json::array()}};
    for (const Json& step : steps) {
      if (reply.contains("error") && step[0] != "release") continue;
      const auto fail = [&](RunnerError kind, const char* message) {
        note_lack_of_memory(shared_);
        constants_.clear();
        reply["error"] = {kind, message};
      };
      errno = 0;
      try {
        reply["answers"].push_back(carry_out(step));
      } catch (const NotOffered& error) {
        fail(RunnerError::not_offered, error.what());
      } catch (const Unsupported& error) {
        fail(RunnerError::unsupported, error.what());
      } catch (const BuildError& error) {
        fail(RunnerError::build, error.what());
      } catch (const std::bad_alloc& error) {
        fail(RunnerError::out_of_memory, error.what());
      } catch (const std::exception& error) {
        fail(RunnerError::other, error.what());
      }
      if (const std::string changed = mode_.restore(); !changed.empty())
        reply["complaint"] = fmt::format("left {} changed", changed);
    }
    return reply;
  }

 private:
  struct Kernel {
    PreparedOperator prepared;
    std::vector<TensorInfo> tensors;  ///< The inputs, then the output.
    std::vector<Strides> strides;
    bool has_own_threads = false;
  };

  Json carry_out(const Json& step) {
    const auto& name = step[0].get_ref<const std::string&>();
    if (name == "write") {
      bytes_at(step[1], step[2]).write(shared_bytes(step[2], step[3]));
    } else if (name == "read") {
      bytes_at(step[1], step[2]).read(shared_bytes(step[2], step[3]));
    } else if (name == "copy") {
      bytes_at(step[2], step[3]).copy_from(bytes_at(step[1], step[3]));
    } else if (name == "allocate") {
      buffers_.allocate(backend(), step[1], step[2], step[3]);
    } else if (name == "release") {
      release(step[1]);
    } else if (name == "constant") {
      const std::span<const std::byte> piece = shared_bytes(step[2], step[3]);
      std::vector<std::byte>& data = constants_[step[1]];
      data.insert(data.end(), piece.begin(), piece.end());
    } else if (name == "run") {
      run(kernels_.at(step[1]), step[2]);
    } else {
      return answer(name, step);
    }
    return nullptr;
  }

  Json answer(const std::string& name, const Json& step) {
    if (name == "sample") return sample(kernels_.at(step[1]), step[2], step[3]);
    if (name == "control") return time_control();
    if (name == "prepare") {
      PrepareOptions options = options_for(case_of(step[2]), step[6]);
      options.variant = step[3];
      options.group_size = step[4];
      return prepare(step[1], case_, std::move(options), step[5]);
    }
    if (name == "prepare_copy") return prepare_copy(step[1], {{step[2].get<std::int64_t>()}, DataType::s32}, step[3]);
    if (name == "variants") {
      const PrepareOptions options = options_for(case_of(step[1]), step[2]);
      return backend().variants_for(case_.operation, case_.inputs, options);
    }
    const BackendInfo& info = backend().info();
    return {{"device", info.device},       {"emulated", info.emulated},
            {"memory", info.memory},       {"memory_bytes", info.memory_bytes},
            {"alignment", info.alignment}, {"padding", info.padding},
            {"plugin", info.plugin}};
  }

  PrepareOptions options_for(const Case& valid, const Json& allowed) {
    if (!valid.params.get_or("constant_weights", true) && !backend().info().takes_computed_weights)
      throw NotOffered("the plugin has not said that it knows weights that are not constant");
    PrepareOptions options = valid.layout();
    options.arithmetic = parse_arithmetic(allowed.get<std::string>());
    return options;
  }

  const Backend& backend(int threads = 0) {
    if (const auto found = backends_.find(threads); found != backends_.end()) return found->second;
    const Backend& opened = backends_.emplace(threads, open_(threads)).first->second;
    // A library linked with -ffast-math sets a mode as it loads. Its kernels are judged in the mode that users get.
    mode_ = FloatMode();
    return opened;
  }

  void release(std::uint64_t number) {
    buffers_.release(number);
    // OpenMP's idle threads spin for milliseconds, on cores that other workers need.
    if (const auto kernel = kernels_.extract(number); kernel && kernel.mapped().has_own_threads)
      omp_pause_resource_all(omp_pause_soft);
  }

  const Case& case_of(const std::string& id) {
    if (id != case_.id) case_ = parse_case_id(id);
    return case_;
  }

  /// Our OpenCL kernels keep nothing on the host's heap, and poison would slow the driver's compiler.
  void poison() {
    poison_heap(backend().info().memory == Memory::host || !backend().info().plugin.empty());
    poison_stack();
  }

  Json prepare(std::uint64_t number, const Case& valid, PrepareOptions options, int threads) {
    // They are freed on return, so that a kernel which keeps the pointers shows.
    const auto constants = std::exchange(constants_, {});
    options.constants.resize(valid.inputs.size());
    for (const auto& [input, data] : constants) options.constants.at(input) = data.data();
    const Backend& chosen = backend(threads);
    poison();
    const auto start = std::chrono::steady_clock::now();
    const PreparedOperator prepared = chosen.prepare(valid.operation, valid.inputs, options);
    const std::chrono::duration<double, std::nano> duration = std::chrono::steady_clock::now() - start;
    Kernel& kernel = kernels_.emplace(number, Kernel{prepared, valid.inputs, valid.strides, threads > 0}).first->second;
    kernel.tensors.push_back(prepared.output_info());
    return {prepared.variant(), duration.count(), to_string(prepared.arithmetic())};
  }

  bool prepare_copy(std::uint64_t number, const TensorInfo& words, std::size_t index) {
    const std::vector<PreparedOperator> copies = backend().prepare_copies(words);
    if (index < copies.size()) kernels_.emplace(number, Kernel{copies[index], {words, words}, {{}, {}}});
    return index < copies.size();
  }

  void run(const Kernel& kernel, const Json& places) {
    const std::vector<Tensor> tensors = tensors_at(kernel, places);
    poison();
    kernel.prepared.run({tensors.data(), tensors.size() - 1}, tensors.back());
    backend().finish();
  }

  Json sample(const Kernel& kernel, const Json& places, bool cold) {
    const std::vector<Tensor> tensors = tensors_at(kernel, places);
    poison_heap(false);
    const double control = time_control();
    if (cold) backend().evict(tensors);
    return {control, kernel.prepared.timed_run({tensors.data(), tensors.size() - 1}, tensors.back())};
  }

  [[nodiscard]] std::vector<Tensor> tensors_at(const Kernel& kernel, const Json& places) const {
    std::vector<Tensor> tensors;
    for (const Json& place : places)
      tensors.push_back(buffers_.at(place[0]).strided_view(kernel.tensors.at(tensors.size()),
                                                           kernel.strides.at(tensors.size()), place[1]));
    return tensors;
  }

  [[nodiscard]] Tensor bytes_at(const Json& place, std::size_t count) const {
    return buffers_.at(place[0]).view(byte_tensor(count), place[1]);
  }

  [[nodiscard]] std::span<std::byte> shared_bytes(std::size_t count, std::size_t at) const {
    return std::span(shared_.bytes).subspan(at, count);
  }

  SharedArea& shared_;
  std::function<Backend(int)> open_;
  std::map<int, Backend> backends_;
  FloatMode mode_;
  Case case_;
  BufferPool buffers_;
  std::map<std::size_t, std::vector<std::byte>> constants_;
  std::map<std::uint64_t, Kernel> kernels_;
};

}  // namespace

void serve_backend(SharedArea& shared, const ServerHooks& hooks) {
  // It is never destroyed: releasing a lost device could hang.
  static auto* const server = new BackendServer(shared, hooks.open);
  try {
    while (const std::optional<std::string> request = hooks.receive())
      hooks.send(to_text(server->reply_to(Json::parse(*request))));
  } catch (const std::bad_alloc&) {
    shared.ran_out_of_memory = true;
  }
}

}  // namespace opsweep
