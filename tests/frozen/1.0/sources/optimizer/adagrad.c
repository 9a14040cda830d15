/* Adagrad in plain C99, with the C ABI alone:
 *   sum += gradient^2
 *   parameter -= rate * gradient / (sqrt(sum) + epsilon) */
#include <tenon/host.h>

static const tenon_host* host;

/* After a failure the calls below do nothing, so a formula needs one check, at its end. */
typedef struct {
  tenon_graph* graph;
  const tenon_type* type; /* the parameter's */
  tenon_status status;
} formula;

static tenon_value* emit(formula* f, const char* op, tenon_value* a, tenon_value* b,
                         const tenon_attrs* attrs) {
  tenon_value* const inputs[] = {a, b};
  tenon_node* node = NULL;
  if (f->status == TENON_OK) {
    f->status = host->emit(f->graph, op, inputs, (a != NULL) + (b != NULL), attrs, &node);
  }
  return f->status == TENON_OK ? host->node_output(node, 0) : NULL;
}

/* Pointwise ops take operands of one shape. This gives the parameter's shape to `scalar` or, if
 * that is NULL, to `number`. */
static tenon_value* spread(formula* f, tenon_value* scalar, double number) {
  const int64_t dtype = TENON_F32;
  tenon_attrs* attrs = NULL;
  tenon_value* result = NULL;
  if (f->status == TENON_OK) f->status = host->attrs_create(&attrs);
  if (f->status == TENON_OK) {
    f->status = host->attrs_set_ints(attrs, "shape", f->type->dims, (size_t)f->type->rank);
  }
  if (scalar == NULL) {
    if (f->status == TENON_OK) f->status = host->attrs_set_ints(attrs, "dtype", &dtype, 1);
    if (f->status == TENON_OK) f->status = host->attrs_set_reals(attrs, "value", &number, 1);
  }
  result = emit(f, scalar != NULL ? "tenon.broadcast" : "tenon.constant", scalar, NULL, attrs);
  host->attrs_destroy(attrs);
  return result;
}

/* The host has checked the options and filled in their defaults. */
static double real_option(const tenon_attrs* options, const char* name) {
  size_t count = 0;
  return *host->attrs_reals(options, name, &count);
}

static tenon_status update(void* self, tenon_scope* scope, const tenon_attrs* options,
                           tenon_value* parameter, tenon_value* gradient, tenon_value* rate,
                           tenon_value** updated) {
  const tenon_variable variable = {
      .size = sizeof(variable), .name = "sum", .role = TENON_VARIABLE_STATE};
  formula f = {host->scope_graph(scope), host->value_type(parameter), TENON_OK};
  tenon_value* initial = spread(&f, NULL, real_option(options, "initial_sum"));
  tenon_value* epsilon = spread(&f, NULL, real_option(options, "epsilon"));
  tenon_value* sum = NULL;
  (void)self;

  if (f.status == TENON_OK) f.status = host->scope_variable(scope, &variable, initial, &sum);
  sum = emit(&f, "tenon.add", sum, emit(&f, "tenon.mul", gradient, gradient, NULL), NULL);
  if (f.status == TENON_OK) f.status = host->scope_assign(scope, "sum", sum);

  tenon_value* divisor =
      emit(&f, "tenon.add", emit(&f, "tenon.sqrt", sum, NULL, NULL), epsilon, NULL);
  tenon_value* direction = emit(&f, "tenon.div", gradient, divisor, NULL);
  tenon_value* step = emit(&f, "tenon.mul", spread(&f, rate, 0), direction, NULL);
  *updated = emit(&f, "tenon.sub", parameter, step, NULL);
  return f.status;
}

static tenon_option real(const char* name, const char* fallback, const char* help) {
  return (tenon_option){.size = sizeof(tenon_option),
                        .name = name,
                        .help = help,
                        .kind = TENON_OPTION_REAL,
                        .fallback = fallback,
                        .maximum = 1e30};
}

TENON_API tenon_status tenon_plugin_entry(const tenon_host* table, tenon_registrar* registrar) {
  const tenon_option rate = real("lr", "0.01", "The learning rate");
  const tenon_option initial = real("initial_sum", "0.0", "Where the sum of squares starts");
  const tenon_option epsilon = real("epsilon", "1e-10", "Added to the divisor");
  const tenon_option* const options[] = {&rate, &initial, &epsilon};
  const tenon_component component = {.size = sizeof(component),
                                     .name = "example.adagrad",
                                     .help = "Divides by the root of the summed squared gradients",
                                     .options = options,
                                     .option_count = sizeof(options) / sizeof(options[0])};
  const tenon_optimizer optimizer = {.size = sizeof(optimizer), .update = update};
  const tenon_status status =
      table->declare_plugin(registrar, TENON_ABI_MAJOR, TENON_ABI_MINOR, "adagrad", "1.0");
  host = table;
  return status != TENON_OK ? status : host->register_optimizer(registrar, &component, &optimizer);
}
