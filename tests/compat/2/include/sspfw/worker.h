/* Worker plugins. A worker replaces the built-in training loop, for work that is not one model learning from
 * one dataset: reinforcement learning, say. The config's `roles` say how many of each there are.
 *
 * In `create` a worker opens the servers and queues that it needs. `step` never blocks: it looks at the
 * answers to its last requests, computes, makes new requests and returns. The host then sends those, one
 * after another in the order that they were made, and calls `step` again when all are answered.
 *
 *     create:  w->actor = setup->open_server(setup, "actor", SSPFW_WILL_PUSH_GRADIENTS, rows);
 *     step:    w->actor->forward(w->actor, x, rows, output);
 *              ... work out the loss, and its gradient by the output ...
 *              w->actor->backward(w->actor, output_gradient);
 *              w->actor->push_gradient(w->actor, loss);
 *
 * Take all that changes from host->keep, and random numbers from step->random. The run can then be resumed
 * and replayed. A call that makes no sense does nothing, and fails the worker with a message.
 */
#ifndef SSPFW_WORKER_H
#define SSPFW_WORKER_H

#include <sspfw/data.h>
#include <sspfw/plugin.h>

/* What a worker will do with a server, besides pulling; 0 if nothing. A round or a bound of the server's
 * policy counts only the workers that say they push. */
enum {
    SSPFW_WILL_PUSH_GRADIENTS = 1,
    SSPFW_WILL_PUSH_WEIGHTS = 2 /* needs a policy that takes weights, such as `model_server` */
};

/* This worker's copy of one server's model. It and its vectors are good for the life of the instance, and
 * checkpoints save them. */
typedef struct sspfw_replica sspfw_replica;
struct sspfw_replica {
    uint64_t inputs, outputs; /* floats in a row */

    /* Floats in `weights`, and in `gradient`. Some are padding between tensors, whose values do not matter. A
     * model with gaps inside a tensor (see sspfw_tensor) may need those to stay zero; no bundled one has any.
     */
    uint64_t count;
    float *weights; /* version 0 in `create`. The worker may change them; an answer replaces them */
    float *gradient;

    uint64_t version; /* from which `weights` came */
    double rate;      /* the scheduled learning rate of that version */
    uint32_t renewed; /* 1 if weights have come since the last step */
    uint32_t verdict; /* on the last push: SSPFW_ACCEPTED or SSPFW_REJECTED */

    /* Runs the model in evaluation mode, from x [rows, inputs] to output [rows, outputs], for any number of
     * rows. It uses `weights` if that is not NULL: `count` floats from host->allocate or host->keep. */
    void (*infer)(sspfw_replica *replica, const float *weights, const float *x, uint64_t rows, float *output);

    /* The same in training mode, on the replica's weights. `backward` then writes `gradient`, from the
     * gradient of the loss by that output. It must be the next of these three calls on this replica. */
    void (*forward)(sspfw_replica *replica, const float *x, uint64_t rows, float *output);
    void (*backward)(sspfw_replica *replica, const float *output_gradient);

    /* Asks for the server's weights. They travel only if its version is newer; if not, `weights` stay as
     * they are, with any changes. The model's buffers are the server's after every answer. */
    void (*pull)(sspfw_replica *replica);

    /* Hands `gradient` to the policy's worker half, which pushes at once or, if it takes several steps in a
     * push, after the last; pulls do nothing meanwhile. `loss` is for the records, and may be NaN.
     *
     * The answer to a push brings the newest weights. Make at most one push to a server in a step, and after
     * it change neither vector in that step. */
    void (*push_gradient)(sspfw_replica *replica, double loss);
    void (*push_weights)(sspfw_replica *replica, double loss);

    /* Has `weights` written to the server's file when the run ends, in place of its last ones: those that
     * scored best, say. The latest call counts. Once a worker has called `stop`, only its own do. */
    void (*save)(sspfw_replica *replica);
};

/* What a worker will do with a queue. */
enum {
    SSPFW_WILL_PUT = 1,
    SSPFW_WILL_TAKE = 2
};

/* A bounded queue of records, first in, first out. A record holds no pointers.
 *
 * If a worker has left or called `stop`, and all the others wait, those that wait at a queue go on: a `take`
 * with the records that there are, and a `put` with the rest of its own dropped. */
typedef struct sspfw_queue sspfw_queue;
struct sspfw_queue {
    uint64_t capacity; /* in records */

    /* What the last step's `take` brought. Good during this step. */
    uint64_t count;
    const void *records;

    /* Copies the records. If the queue is full, the config says whether the worker waits or the oldest go. */
    void (*put)(sspfw_queue *queue, const void *records, uint64_t count);

    /* Asks for up to `most` records, waiting until there are `fewest`, which may be 0. Once in a step. */
    void (*take)(sspfw_queue *queue, uint64_t fewest, uint64_t most);
};

/* An optimizer of the worker's own. Checkpoints save its state. */
typedef struct sspfw_updater sspfw_updater;
struct sspfw_updater {
    /* One update, at `factor` times its `lr`. */
    void (*update)(sspfw_updater *updater, float *weights, const float *gradient, double factor);
};

/* What a row of metrics.csv has of all that the workers reported since the row before. */
enum {
    SSPFW_MEAN,
    SSPFW_LATEST
};

/* A column of metrics.csv. */
typedef struct sspfw_metric sspfw_metric;
struct sspfw_metric {
    void (*report)(sspfw_metric *metric, double value);
};

/* What it points to and what its calls return is good for the life of the instance. It is never NULL: if one
 * fails, so has the instance. All workers of a role must open the same servers, queues and metrics, in the
 * same way. */
typedef struct sspfw_worker_setup sspfw_worker_setup;
struct sspfw_worker_setup {
    const char *role;
    uint32_t index;  /* among the workers of this role */
    uint32_t count;  /* of those */
    uint64_t random; /* a key for random.h, another for each worker */

    /* The config's dataset: NULL and 0 if it has none. The rows include any that early stopping holds out. */
    const sspfw_data *data;
    uint64_t train_rows, test_rows;

    /* `max_rows` is the most that `forward` will be given; 0 if it will not be called. */
    sspfw_replica *(*open_server)(sspfw_worker_setup *setup, const char *name, uint32_t uses,
                                  uint64_t max_rows);

    sspfw_queue *(*open_queue)(sspfw_worker_setup *setup, const char *name, uint32_t uses,
                               uint64_t record_size);

    /* For `count` weights. `section` is one of this plugin's options, an SSPFW_PLUGIN that is an optimizer.
     */
    sspfw_updater *(*new_updater)(sspfw_worker_setup *setup, const sspfw_value *section, uint64_t count);

    /* `name` has letters, digits, `_` and `-`. Roles that use the same name share the column. `shown` is
     * SSPFW_MEAN or SSPFW_LATEST. */
    sspfw_metric *(*open_metric)(sspfw_worker_setup *setup, const char *name, uint32_t shown);
};

typedef struct sspfw_step sspfw_step;
struct sspfw_step {
    uint64_t number; /* of this worker's steps before this one */
    uint64_t random; /* a key for random.h, another for each worker and step */

    /* Reads the rows that `indices` lists from a dense dataset's `split`, SSPFW_TRAIN or SSPFW_TEST, into x
     * and y as in sspfw_batch. */
    void (*read)(sspfw_step *step, uint32_t split, const uint64_t *indices, uint64_t rows, float *x,
                 float *y);

    /* Makes this the worker's last step. Its requests are still sent. */
    void (*leave)(sspfw_step *step);

    /* The same, and ends the run as converged. */
    void (*stop)(sspfw_step *step);
};

typedef struct sspfw_archive sspfw_archive;
struct sspfw_archive {
    uint32_t loading; /* 0 when saving */

    /* Saves or loads the next `size` bytes. */
    void (*transfer)(sspfw_archive *archive, void *bytes, uint64_t size);
};

typedef struct sspfw_worker {
    const char *help;
    const sspfw_option *options;
    uint64_t size; /* of `self` */

    /* Besides the instances that work, each process makes one for each role, only to learn what it opens. */
    int32_t (*create)(void *self, const sspfw_host *host, sspfw_worker_setup *setup);

    int32_t (*step)(void *self, sspfw_step *step);

    /* Optional, for state that cannot live in host->keep: saves it in a checkpoint or, after `create`, loads
     * it from one. Start it with a version number of your own, if its form may change. */
    void (*archive)(void *self, sspfw_archive *archive);

    /* Optional: frees what did not come from the host. Called after a failed `create` too. */
    void (*destroy)(void *self);
} sspfw_worker;

#define SSPFW_WORKER(table) SSPFW_DEFINE_PLUGIN(SSPFW_KIND_WORKER, sspfw_worker, table)

#endif
