// Runs a model in llama.cpp and shows each node to llama.py. llama.cpp's structures change from release to release,
// so this file is compiled against the user's own headers when it is needed.
#include <ggml-backend.h>
#include <llama.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

// llama.py has the same fields.
struct description {
  const char* name;
  const char* type;
  const char* op;
  const int32_t* op_params;
  const void* data;
  struct ggml_tensor* const* sources;
  int64_t source_slots, bytes, block_elements, block_bytes, is_weight, shape[4], strides[4];
};

// Called before a node runs, with a negative time, and again after it.
typedef void (*node_visitor)(const struct ggml_tensor* node, double seconds);

static struct llama_model* model;
static struct llama_context* context;
static node_visitor visit;
static double started;
static char errors[2048];

static void keep_errors(enum ggml_log_level level, const char* text, void* unused) {
  (void)unused;
  const size_t used = strlen(errors);
  if (level == GGML_LOG_LEVEL_ERROR) (void)snprintf(errors + used, sizeof errors - used, "%s", text);
}

const char* logged_errors(void) { return errors; }

static double processor_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool is_weight(const struct ggml_tensor* tensor) {
  return tensor->buffer && ggml_backend_buffer_get_usage(tensor->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

// Weights are mapped from the file. Reading them in is no part of a node's time.
static void touch_pages(const struct ggml_tensor* tensor) {
  for (size_t at = 0; at < ggml_nbytes(tensor); at += 4096) (void)((const volatile char*)tensor->data)[at];
}

static bool on_node(struct ggml_tensor* node, bool before, void* unused) {
  (void)unused;
  const enum ggml_op op = node->op;
  if (op == GGML_OP_NONE || op == GGML_OP_VIEW || op == GGML_OP_RESHAPE || op == GGML_OP_PERMUTE ||
      op == GGML_OP_TRANSPOSE || ggml_is_empty(node)) {
    return false;  // These do no work.
  }
  visit(node, before ? -1 : processor_seconds() - started);
  if (before && node->src[0] && is_weight(node->src[0])) touch_pages(node->src[0]);
  started = processor_seconds();
  return true;
}

void describe(const struct ggml_tensor* tensor, struct description* out) {
  *out = (struct description){.name = tensor->name,
                              .type = ggml_type_name(tensor->type),
                              .op = ggml_op_desc(tensor),
                              .op_params = tensor->op_params,
                              .data = tensor->data,
                              .sources = tensor->src,
                              .source_slots = GGML_MAX_SRC,
                              .bytes = (int64_t)ggml_nbytes(tensor),
                              .block_elements = ggml_blck_size(tensor->type),
                              .block_bytes = (int64_t)ggml_type_size(tensor->type),
                              .is_weight = is_weight(tensor)};
  for (int axis = 0; axis < 4; ++axis) {  // NumPy's order is the reverse of ggml's.
    out->shape[axis] = tensor->ne[3 - axis];
    out->strides[axis] = (int64_t)tensor->nb[3 - axis];
  }
}

// Runs the node that has just run on another first source. Both arrays have the node's own layout.
bool run_again(const struct ggml_tensor* node, void* input, void* output) {
  struct ggml_tensor source = *node;
  struct ggml_tensor result = *node;
  source.data = input;
  result.data = output;
  result.src[0] = &source;
  struct ggml_context* arena = ggml_init((struct ggml_init_params){.mem_size = ggml_graph_overhead()});
  struct ggml_cgraph* graph = ggml_new_graph(arena);
  ggml_graph_add_node(graph, &result);
  ggml_backend_t backend = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
  const bool done = ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
  ggml_backend_free(backend);
  ggml_free(arena);
  return done;
}

struct llama_model* load_model(const char* path) {
  static ggml_backend_dev_t no_gpus[] = {NULL};
  llama_log_set(keep_errors, NULL);
  ggml_backend_load_all();
  llama_backend_init();
  errors[0] = 0;
  struct llama_model_params params = llama_model_default_params();
  params.devices = no_gpus;
  params.use_extra_bufts = false;  // Repacked weights would no longer be in the file's format.
  model = llama_model_load_from_file(path, params);
  return model;
}

bool start_context(int32_t tokens, node_visitor visitor) {
  struct llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = params.n_ubatch = (uint32_t)tokens;
  params.n_threads = params.n_threads_batch = 1;
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
  params.cb_eval = on_node;
  visit = visitor;
  context = llama_init_from_model(model, params);
  return context != NULL;
}

// Gives the likeliest next token, 0 for a model that predicts none, or -1 on failure.
int32_t run_tokens(llama_token* tokens, int32_t count, bool encode) {
  if ((encode ? llama_encode : llama_decode)(context, llama_batch_get_one(tokens, count)) != 0) return -1;
  const float* logits = encode ? NULL : llama_get_logits_ith(context, -1);
  int32_t best = 0;
  for (int32_t token = 0; logits && token < llama_vocab_n_tokens(llama_model_get_vocab(model)); ++token) {
    if (logits[token] > logits[best]) best = token;
  }
  return best;
}

// False for a model such as BERT, which reads its text at once and keeps nothing.
bool keeps_a_cache(void) { return llama_get_memory(context) != NULL; }
