/* A model's graph: operations in the order in which they run, and the values between them.
 *
 * The calls of sspfw/graph.h append operations (build.h). Then the graph is simplified, its memory is
 * planned, and it runs forward and backward. */
#pragma once

#include <sspfw/graph.h>

#include "core/kernels/kernels.h"
#include "core/loader/instance.h"

/* Floats that lie `offset` from `*base`: in memory of the buffer's own, or in a vector of the present pass.
 */
struct graph_buffer {
    float *const *base;
    uint64_t offset;

    /* For memory of its own, which several values may use in turn. */
    float *memory;
    uint64_t floats;
    int users;
    struct graph_buffer *next;
};

/* Where a backward pass starts: at the graph's loss, or at a gradient of the output from the host. */
enum {
    FROM_OUTPUT = 1,
    FROM_LOSS = 2
};

/* The floats that an operation computes, or those of a tensor, a constant or the batch. */
struct value {
    int64_t floats; /* in a row, if it is batched */
    bool batched;
    bool needs_gradient;         /* it depends on a weight that is not frozen */
    bool from_targets;           /* it depends on the batch's targets */
    bool varies;                 /* it depends on a tensor or on random numbers, and not just on the batch */
    bool is_sparse;              /* a sparse tensor, whose gradient arrives as zeros and is added to */
    struct operation *producer;  /* NULL if it is not computed */
    struct graph_buffer *buffer; /* NULL until the plan, if it is computed */
    struct graph_buffer *tensor_gradient; /* for a trained tensor: its part of pass->gradient */

    /* For simplifying and planning. */
    struct value *replacement;
    int readers, gradient_writers;
    int gradient_sources;          /* FROM_OUTPUT, FROM_LOSS or both */
    bool is_retained;              /* its buffer is not reused: the backward pass reads it */
    struct graph_buffer *gradient; /* the sum of its readers' parts so far */
};

/* An input of an operation. */
struct operand {
    struct value *value; /* NULL for an optional one that is absent */
    struct graph_buffer *gradient_buffer, *addend_buffer;
    bool applies_relu; /* it completes the gradient of a value whose producer has a fused ReLU */
    bool is_completed; /* by the operation's `backward`, which then gets the last two fields below */

    /* Set for each call. The value's gradient is then to be `gradient` + `gradient_addend`, and 0 where
     * `relu_output` is not above 0. An operation writes only its own part, unless it `is_completed`. */
    const float *data;
    float *gradient;              /* NULL if nothing needs it */
    const float *gradient_addend; /* from the value's later readers, or NULL */
    const float *relu_output;     /* `data`, or NULL */
};

/* What one call of an operation works on. */
struct call {
    const sspfw_pass *pass;
    const struct kernels *kernels;
    const struct vector_ops *ops; /* kernels->ops */
    const struct operation *operation;
    int64_t rows;  /* of the batch; 1 if the output is not batched */
    int64_t count; /* floats in the output, over all rows */
    const struct operand *in;
    const float *addend; /* for a kind that `fuses_add`, or NULL */
    float *output;
    float *saved;   /* from a forward call to its backward call */
    float *scratch; /* for this call alone */
    const float *output_gradient;
};

struct operation_kind {
    void (*forward)(const void *state, const struct call *call);
    void (*backward)(const void *state, const struct call *call); /* NULL if no gradient passes */
    uint64_t size;                                                /* of `state` */

    bool reads_inputs, reads_output; /* `backward` does */
    bool fuses_relu;                 /* `forward` applies operation.relu */
    bool fuses_add;                  /* `forward` adds call.addend, before any ReLU */
    bool is_relu;
    bool is_sum; /* of inputs that are laid out as the output is, and so have its gradient. No `backward` */

    /* These three concern the first input. */
    bool completes_gradient; /* `backward` applies `gradient_addend` and `relu_output` */
    bool masks_gradient;     /* `backward` gives 0 where the input is a fused ReLU's 0 */
    bool reads_ids;          /* it has no gradient */
};

/* The parts of a graph, in the order in which they run. */
enum phase {
    PHASE_IDS, /* computes the ids of sparse embeddings, which `touch` needs too */
    PHASE_OUTPUT,
    PHASE_LOSS,
    PHASE_METRICS,
    PHASE_UNUSED
};

struct operation {
    const struct operation_kind *kind;
    void *state;
    struct operation *previous, *next;
    struct operand *inputs; /* `input_count`, and then the fused addend */
    int input_count;
    struct value *output;
    enum phase phase;
    uint64_t number;  /* it keys the operation's random numbers */
    bool is_identity; /* it is left out of the plan */
    bool relu;
    int64_t saved_floats;                    /* for each row */
    int64_t scratch_floats, scratch_per_row; /* it needs the one, plus the other for each row */
    struct graph_buffer *saved, *output_gradient;
};

/* A tensor of the model, which several layers may share. */
struct graph_tensor {
    sspfw_tensor declared;
    struct value *value;
    struct graph_tensor *next;
};

/* An embedding whose table is sparse. */
struct sparse_lookup {
    const struct operation *operation;
    uint64_t table;    /* the tensor's offset */
    int64_t count;     /* its rows */
    struct value *ids; /* NULL for the columns of sparse data */
    uint32_t *rows;    /* memory for a batch's ids */
    const char *name;
    struct sparse_lookup *next;
};

struct graph {
    sspfw_graph public; /* first, so that the plugin's calls can cast it to the graph */
    struct instance *instance;
    struct arena *arena;
    struct kernels kernels;
    struct operation *first, *last;
    struct graph_tensor *tensors;
    struct sparse_lookup *lookups;
    bool needs_touch; /* the host cannot tell the rows that a batch uses from its columns alone */

    /* While building. */
    const char *scope;
    const char *site, *operator_name,
        *layer_name; /* of the present call; `layer_name` is NULL for no layer */
    const char *last_layer_name;
    bool layer_shares;                     /* the present layer uses a tensor of an earlier one */
    sspfw_node *inputs[SSPFW_TARGETS + 1]; /* by SSPFW_FEATURES and so on; NULL until one is asked for */
    sspfw_node *failure;                   /* what each call returns after a mistake */

    /* The plan. */
    struct operation *output, *loss; /* these end the graph. `loss` may be NULL */
    struct graph_buffer *buffers;    /* those with memory of their own */
    float *scratch;

    /* The vectors of the present pass, on which buffers are based. */
    struct {
        float *features, *targets, *weights, *buffers, *gradient, *output, *output_gradient;
    } vectors;
    double loss_value;
    bool loss_has_run; /* since the last forward pass */
};

static inline bool graph_failed(const struct graph *graph) {
    return instance_failed(graph->instance);
}

static inline float *buffer_data(const struct graph_buffer *buffer) {
    return buffer ? *buffer->base + buffer->offset : NULL;
}

static inline struct graph_buffer *buffer_in(const struct graph *graph, float *const *base, uint64_t offset) {
    struct graph_buffer *buffer = arena_alloc(graph->arena, 1, sizeof *buffer);
    *buffer = (struct graph_buffer){.base = base, .offset = offset};
    return buffer;
}

static inline struct operand *fused_addend(const struct operation *operation) {
    return &operation->inputs[operation->input_count];
}

/* Whether the operand's part of its value's gradient is just the output's gradient. */
static inline bool passes_gradient(const struct operation *operation, const struct operand *operand) {
    return operation->kind->is_sum || operand == fused_addend(operation);
}

static inline bool is_relu_output(const struct value *value) {
    return value->producer && value->producer->relu;
}

/* Visits the operands that are present, the fused addend first. */
#define EACH_OPERAND(operand, operation)                                                                     \
    for (struct operand * (operand) = (operation)->inputs + (operation)->input_count + 1;                    \
         (operand) > (operation)->inputs;)                                                                   \
        if ((--(operand))->value)

/* Drops what nothing uses, puts the phases in order, and fuses operations. */
void graph_simplify(struct graph *graph);

/* Gives each value and each gradient its memory. A lack of memory fails the instance. */
void graph_plan(struct graph *graph);

/* Runs the forward pass of the phases from `first` to `last`. */
void graph_run(struct graph *graph, const sspfw_pass *pass, enum phase first, enum phase last);

/* A model's callbacks, whose `self` is the graph. */
int32_t graph_forward(void *self, const sspfw_pass *pass);
int32_t graph_backward(void *self, const sspfw_pass *pass);
double graph_loss(void *self, const sspfw_pass *pass);
