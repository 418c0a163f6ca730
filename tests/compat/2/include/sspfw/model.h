/* Model plugins. A neural network is easiest to write as a graph: see graph.h. Any other model declares its
 * tensors in `create`, and supplies `forward` and `backward`. The host keeps the weights, computes the loss,
 * and does the training, evaluation, prediction and saving.
 *
 * All tensors lie in one flat vector of floats, and the gradient has the same layout:
 *
 *     create:    m->w = setup->add_tensor(setup, &(sspfw_tensor){.name = "w", .rank = 1, .shape = {n}});
 *     forward:   pass->output[r] = the dot product of pass->weights + m->w with row r of pass->batch->x
 *     backward:  pass->gradient[m->w + i] = the sum over r of pass->output_gradient[r] * x[r][i]
 *
 * To be of use with no dataset, as to a worker plugin, a model needs only two SSPFW_INT options with no
 * default, `inputs` and `outputs`. The host reads them, and describes the rows as those of a regression.
 * `inputs` may be an SSPFW_LIST, to give a shape.
 *
 * There is an instance for each thread, not for each worker. So it holds only scratch memory: nothing may
 * carry over from one batch to the next, except from a `forward` to its `backward`.
 */
#ifndef SSPFW_MODEL_H
#define SSPFW_MODEL_H

#include <sspfw/data.h>
#include <sspfw/plugin.h>

/* sspfw_tensor.flags */
enum {
    /* Not trained: it lies in pass->buffers, which `forward` may change in training and no optimizer touches.
     * The server sets it to the mean of what the workers push. Batch-norm statistics are buffers. */
    SSPFW_TENSOR_BUFFER = 1,

    /* A batch uses only a few rows of `row_width` floats each, and the host then moves
     * and updates only those, where the policy allows. */
    SSPFW_TENSOR_SPARSE = 2,

    /* Revision 2. It keeps its first values, as if `train.freeze` named it. The host ignores its gradient. */
    SSPFW_TENSOR_FROZEN = 4
};

typedef struct sspfw_tensor {
    const char *name; /* in weight files; copied */
    uint32_t flags;
    uint32_t rank;
    uint64_t shape[SSPFW_MAX_RANK]; /* in weight files */

    /* Each first value is init_mean + uniform(-init_uniform, init_uniform) + normal(0, init_normal). */
    double init_mean, init_uniform, init_normal;

    /* Optional: a layout in memory other than the file's. See the file's elements as a row-major array of
     * `view_shape`; its element (i, j, ...) is then at i * view_strides[0] + j * view_strides[1] + ...
     * Gaps are allowed. They start as zeros, and stay so if their gradient is left alone or set to zero. */
    uint32_t view_rank;
    uint64_t view_shape[SSPFW_MAX_RANK];
    uint64_t view_strides[SSPFW_MAX_RANK];

    uint64_t row_width; /* with SSPFW_TENSOR_SPARSE: row r is the floats from r * row_width on, in memory */
} sspfw_tensor;

/* Each is the mean over the batch, as in PyTorch. */
enum {
    SSPFW_LOSS_DEFAULT,       /* mse for regression, cross-entropy for classes */
    SSPFW_LOSS_MSE,           /* for classes, against one-hot rows */
    SSPFW_LOSS_CROSS_ENTROPY, /* the outputs are logits */
    SSPFW_LOSS_LOGISTIC       /* two classes and one output, the logit of class 1 */
};

/* Element (i, j) of a matrix is values[i * row_step + j * column_step]. Swap the steps to transpose it. */
typedef struct sspfw_matrix {
    const float *values;
    int64_t row_step, column_step;
} sspfw_matrix;

/* c = a b + bias, or with `add`, c += a b + bias. c must not overlap a or b. */
typedef struct sspfw_product {
    uint64_t rows, depth, columns; /* a is [rows, depth], and b is [depth, columns] */
    sspfw_matrix a, b;
    float *c;
    int64_t c_row_step; /* the columns of c are contiguous */
    const float *bias;  /* [columns], added to each row; or NULL */
    uint32_t add;
} sspfw_product;

/* The host's tuned matrix product. It lives as long as the instance, and allocates nothing. */
typedef struct sspfw_multiplier sspfw_multiplier;
struct sspfw_multiplier {
    void (*multiply)(const sspfw_multiplier *multiplier, const sspfw_product *product);
};

/* A row for a model's option table. With it, users can choose the kernels of its graph or its multiplier. */
#define SSPFW_KERNELS_OPTION                                                                                 \
    {                                                                                                        \
        "kernels", SSPFW_CHOICE, 0, "auto", 0, 0,                                                            \
            "the code that does the arithmetic; auto takes the fastest that the processor can run",          \
            "auto|avx512|avx2|neon|openblas|reference", NULL, 0                                              \
    }

/* For add_metric: which way a metric improves. */
enum {
    SSPFW_LOWER_IS_BETTER,
    SSPFW_HIGHER_IS_BETTER
};

typedef struct sspfw_model_setup sspfw_model_setup;
struct sspfw_model_setup {
    const sspfw_data *data; /* lives as long as the instance */
    uint64_t max_rows;      /* no batch is larger */
    uint32_t training;      /* 0 if this instance will only evaluate */

    /* Declares a tensor, and returns its offset in the weights or the buffers. One of 16 floats or more
     * starts on a 64-byte boundary. Every instance must declare the same ones. A bad tensor fails the
     * instance. */
    uint64_t (*add_tensor)(sspfw_model_setup *setup, const sspfw_tensor *tensor);

    /* Optional, for `sspfw check`: names a layer, with the shape of one row of its output. The tensors
     * declared since the layer before count as this one's. */
    void (*add_layer)(sspfw_model_setup *setup, const char *name, uint32_t rank, const uint64_t *shape);

    /* `create` may change the rest. */
    uint64_t outputs;        /* floats in a row of output; starts as data->outputs, for each position */
    uint32_t loss;           /* SSPFW_LOSS_* */
    uint32_t accepts_sparse; /* set it if `forward` reads sparse batches; if not, such data is refused */
    uint32_t max_threads;    /* the most instances that may compute at once; 0 for any number */

    /* The rest is from revision 2. */
    uint32_t accepts_tokens; /* set it if `forward` reads batch->tokens; if not, such data is refused */

    /* NULL, with the instance failed, if there is no memory or the model's `kernels` option cannot be met. */
    const sspfw_multiplier *(*new_multiplier)(sspfw_model_setup *setup);

    /* Whether `train.freeze` names that tensor. The host ignores its gradient. */
    uint32_t (*is_frozen)(const sspfw_model_setup *setup, const char *name);

    /* Declares a metric of the model's own, and returns its index in pass->metrics. `name` is copied. */
    uint32_t (*add_metric)(sspfw_model_setup *setup, const char *name, uint32_t direction);

    /* Gives the tensor that was declared last another name, as tied weights have. Weight files have it under
     * each. */
    void (*add_alias)(sspfw_model_setup *setup, const char *name);

    /* Names a file of the model's code. A change to it is then noticed as one to the plugin is. If an option
     * with SSPFW_MAY_BE_PATH has it, as FILE or FILE:NAME, prediction finds it after it has moved with the
     * run. */
    void (*add_source)(sspfw_model_setup *setup, const char *path);

    /* For a model whose instances share something costly: how many threads of this process need it at once.
     * It is 0 for an instance that can take turns with the others, such as one that evaluates during a run.
     */
    uint32_t threads;

    uint32_t uses_host_loss; /* set it to have `loss` above apply, although the plugin has a `loss` call */

    /* Set it if the plugin's `loss` and its metrics apply batch->weights. If not, such a loss is refused
     * weighted rows. */
    uint32_t accepts_weights;
};

/* One batch on its way through the model. Every vector starts on a 64-byte boundary. */
typedef struct sspfw_pass {
    const sspfw_batch *batch;
    uint32_t training; /* 0 in evaluation, where dropout is off and the buffers must not change */
    uint64_t random;   /* a key for random.h, another in each step */
    const float *weights;
    float *buffers;
    float *output;          /* [rows, outputs] */
    float *output_gradient; /* [rows, outputs]: of the loss, by `output`. NULL in evaluation */
    float *gradient;        /* of the loss, by `weights`. NULL in evaluation */

    /* Revision 2. Not NULL when test or held-out rows are scored and the model has metrics. `forward` or
     * `loss` then writes the mean of each over the batch, which has its targets. */
    double *metrics;
} sspfw_pass;

typedef struct sspfw_rows sspfw_rows;
struct sspfw_rows {
    /* Marks rows of the sparse tensor at offset `tensor` as used. They may repeat. One that the tensor lacks
     * fails the instance. */
    void (*mark)(sspfw_rows *rows, uint64_t tensor, const uint32_t *indices, uint64_t count);
};

/* See graph.h. */
typedef struct sspfw_graph sspfw_graph;
typedef struct sspfw_node sspfw_node;

typedef struct sspfw_model {
    const char *help;
    const sspfw_option *options;
    uint64_t size; /* of `self` */

    int32_t (*create)(void *self, const sspfw_host *host, sspfw_model_setup *setup);

    /* Writes pass->output. */
    int32_t (*forward)(void *self, const sspfw_pass *pass);

    /* Follows a `forward` in training, with the same pass. Writes every element of pass->gradient, whatever
     * it held before. Sparse tensors differ: their gradient arrives as zeros, to be added to. That of
     * frozen tensors may be left unwritten. */
    int32_t (*backward)(void *self, const sspfw_pass *pass);

    /* Optional, in place of the host's losses. Called after `forward`. Returns the mean loss over the batch,
     * and writes pass->output_gradient if that is not NULL. It is reported as it is, whatever the data's
     * `target_scale`. */
    double (*loss)(void *self, const sspfw_pass *pass);

    /* Optional: marks each row of the sparse tensors that `forward` or `backward` would use for this batch.
     * Without it, row r of each belongs to column r of sparse data. That is faster, since the host may then
     * renumber columns and rows together; so use a column's number for nothing but to find its rows. */
    void (*touch)(void *self, const sspfw_batch *batch, sspfw_rows *rows);

    /* Optional: changes the first values, where the `init_` fields of a tensor cannot express them. */
    void (*initialize)(void *self, float *weights, float *buffers);

    /* Optional: frees what did not come from host->allocate. Called after a failed `create` too. */
    void (*destroy)(void *self);

    /* Revision 2. Describes the model as a graph, and returns its output. The host then supplies all of the
     * calls above. A model that has those too may return NULL at once, to have them used for this data. */
    sspfw_node *(*build)(const sspfw_host *host, sspfw_graph *graph);
} sspfw_model;

#define SSPFW_MODEL(table) SSPFW_DEFINE_PLUGIN(SSPFW_KIND_MODEL, sspfw_model, table)

#endif
