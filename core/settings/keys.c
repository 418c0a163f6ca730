/* The table of the config's own keys. Validation, defaults and help all come from it. */
#include "core/settings/settings.h"
#include "core/settings/target.h"

#define COUNT .min = 1, .max = 1e15
#define NOT_NEGATIVE .min = 0, .max = SSPFW_UNLIMITED
#define DURATION .min = 0, .max = 1e9

static const sspfw_option no_options[] = {{0}};

#define WARMUP                                                                                               \
    { "warmup", SSPFW_INT, .fallback = "0", .min = 0, .max = 1e15, .help = "steps over which the rate rises" }

#define UNIT                                                                                                 \
    {                                                                                                        \
        "unit", SSPFW_CHOICE,                                                                                \
            .choices = "steps|rounds",                                                                       \
            .help = "what the other keys count; `steps`, unless the schedule is to span `train.rounds`"      \
    }

static const sspfw_option constant_schedule[] = {WARMUP, UNIT, {0}};

static const sspfw_option decaying_schedule[] = {
    {"every", SSPFW_INT, SSPFW_REQUIRED, COUNT, .help = "steps in which the rate changes by `factor`"},
    {"factor", SSPFW_NUMBER, SSPFW_REQUIRED | SSPFW_ABOVE_MIN, NOT_NEGATIVE,
     .help = "what the rate is multiplied by"},
    WARMUP,
    UNIT,
    {0},
};

static const sspfw_option ending_schedule[] = {
    {"steps", SSPFW_INT, COUNT, .help = "steps until `final`; by default those planned for all workers"},
    {"final", SSPFW_NUMBER, .fallback = "0", NOT_NEGATIVE, .help = "the last rate"},
    WARMUP,
    UNIT,
    {0},
};

static const sspfw_option table_schedule[] = {
    {"points", SSPFW_NUMBER, SSPFW_REQUIRED | SSPFW_LIST | SSPFW_PAIR, NOT_NEGATIVE,
     .help = "[steps, factor of the rate], in rising order of steps"},
    WARMUP,
    UNIT,
    {0},
};

static const sspfw_option schedules[] = {
    {"constant", SSPFW_SECTION, .fields = constant_schedule, .help = "the optimizer's rate throughout"},
    {"step", SSPFW_SECTION, .fields = decaying_schedule, .help = "falls in steps"},
    {"exponential", SSPFW_SECTION, .fields = decaying_schedule, .help = "falls smoothly"},
    {"linear", SSPFW_SECTION, .fields = ending_schedule, .help = "a straight line to `final`"},
    {"cosine", SSPFW_SECTION, .fields = ending_schedule, .help = "half a cosine wave to `final`"},
    {"table", SSPFW_SECTION, .fields = table_schedule, .help = "straight lines through points"},
    {0},
};

static const sspfw_option dirichlet[] = {
    {"alpha", SSPFW_NUMBER, SSPFW_REQUIRED, .min = 1e-6, .max = 1e9, .help = "the lower, the more uneven"},
    {0},
};

static const sspfw_option few_classes[] = {
    {"each", SSPFW_INT, SSPFW_REQUIRED, .min = 1, .max = 1e9, .help = "the classes that a worker has"},
    {0},
};

static const sspfw_option partition_file[] = {
    {"path", SSPFW_PATH, SSPFW_REQUIRED,
     .help = "a worker's number, from 0, for each training row, one a line"},
    {0},
};

static const sspfw_option partitions[] = {
    {"split", SSPFW_SECTION, .fields = no_options, .help = "worker w has rows w, w + workers, ..."},
    {"full", SSPFW_SECTION, .fields = no_options, .help = "every worker has all rows"},
    {"dirichlet", SSPFW_SECTION, .fields = dirichlet,
     .help = "each class is spread unevenly over the workers"},
    {"dataset", SSPFW_SECTION, .fields = no_options, .help = "the dataset plugin's own"},
    {"random", SSPFW_SECTION, .fields = no_options, .help = "as `split`, after one shuffle by the seed"},
    {"classes", SSPFW_SECTION, .fields = few_classes, .help = "each worker has only a few classes"},
    {"file", SSPFW_SECTION, .fields = partition_file, .help = "a file names each row's worker"},
    {0},
};

#define MEAN                                                                                                 \
    { "mean", SSPFW_NUMBER, SSPFW_REQUIRED, DURATION, .help = "seconds" }
#define SLOWDOWN                                                                                             \
    { "slowdown", SSPFW_NUMBER, SSPFW_LIST, "[1]", DURATION, .help = "a factor for each worker, repeating" }

static const sspfw_option plain_delay[] = {MEAN, SLOWDOWN, {0}};

static const sspfw_option lognormal_delay[] = {
    MEAN,
    {"sigma", SSPFW_NUMBER, .fallback = "1", .min = 0, .max = 10, .help = "the deviation of its logarithm"},
    SLOWDOWN,
    {0},
};

static const sspfw_option pareto_delay[] = {
    MEAN,
    {"shape", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "2.5", .min = 1, .max = 1e9,
     .help = "the lower, the heavier the tail"},
    SLOWDOWN,
    {0},
};

static const sspfw_option delays[] = {
    {"constant", SSPFW_SECTION, .fields = plain_delay, .help = "always the mean"},
    {"exponential", SSPFW_SECTION, .fields = plain_delay, .help = "memoryless"},
    {"lognormal", SSPFW_SECTION, .fields = lognormal_delay, .help = "a long tail"},
    {"pareto", SSPFW_SECTION, .fields = pareto_delay, .help = "a power-law tail"},
    {0},
};

static const sspfw_option early_stopping[] = {
    {"patience", SSPFW_INT, .fallback = "5", COUNT,
     .help = "evaluations without improvement that end the run"},
    {"fraction", SSPFW_NUMBER, SSPFW_ABOVE_MIN | SSPFW_BELOW_MAX, "0.1", .min = 0, .max = 1,
     .help = "the share of the training rows to hold out"},
    {"min_delta", SSPFW_NUMBER, .fallback = "0", NOT_NEGATIVE,
     .help = "the least change in the metric that is an improvement"},
    {"metric", SSPFW_TEXT,
     .help = "a score such as `auc`, or a metric of the model or the workers; the loss if unset"},
    {"mode", SSPFW_CHOICE, .choices = "min|max",
     .help = "which way `metric` improves; only a workers' metric needs it"},
    {0},
};

static const sspfw_option group[] = {
    {"match", SSPFW_TEXT, SSPFW_REQUIRED | SSPFW_LIST, .help = "shell patterns of tensors' names"},
    {"lr_factor", SSPFW_NUMBER, .fallback = "1", .min = 0, .max = 1e9, .help = "multiplies their rate"},
    {"weight_decay", SSPFW_NUMBER, NOT_NEGATIVE, .help = "theirs, in place of the optimizer's"},
    {0},
};

#define INIT_SKIP                                                                                            \
    {                                                                                                        \
        "init_skip", SSPFW_TEXT, SSPFW_LIST,                                                                 \
            .help = "shell patterns of tensors that start afresh, whatever `init` has"                       \
    }
#define INIT_SCHEMA                                                                                          \
    {                                                                                                        \
        "init_schema", SSPFW_BOOL,                                                                           \
            .help = "read the data as it was read for `init`, by default; false learns new classes"          \
    }
#define FREEZE                                                                                               \
    { "freeze", SSPFW_TEXT, SSPFW_LIST, .help = "shell patterns of tensors that never change" }
#define GROUPS                                                                                               \
    {                                                                                                        \
        "groups", SSPFW_SECTION, SSPFW_LIST,                                                                 \
            .fields = group,                                                                                 \
            .help = "tensors with a rate or decay of their own; each takes the first entry that matches"     \
    }

static const sspfw_option train[] = {
    {"batch_size", SSPFW_INT, .fallback = "32", .min = 1, .max = 1e9, .help = "rows in each worker's step"},
    {"epochs", SSPFW_INT, .min = 1, .max = 1e9, .help = "a budget for each worker: passes over its rows"},
    {"steps_per_worker", SSPFW_INT, COUNT, .help = "a budget for each worker: batches"},
    {"steps", SSPFW_INT, COUNT, .help = "a budget for all workers together, so fast ones do more"},
    {"rounds", SSPFW_INT, COUNT, .help = "a budget of the server's versions; work then under way is dropped"},
    {"seconds", SSPFW_NUMBER, SSPFW_ABOVE_MIN, DURATION, .help = "a budget of training time"},
    {"tolerance", SSPFW_NUMBER, NOT_NEGATIVE, .help = "a worker whose batch loss falls below this leaves"},
    {"partition", SSPFW_VARIANT, .fallback = "split", .fields = partitions, .help = "who has which rows"},
    {"shuffle", SSPFW_BOOL, .fallback = "true", .help = "a new order of rows on each pass"},
    {"drop_last", SSPFW_BOOL, .fallback = "false", .help = "skip the shorter batch that ends a pass"},
    {"clip_norm", SSPFW_NUMBER, SSPFW_ABOVE_MIN, NOT_NEGATIVE,
     .help = "scale each gradient down to this norm"},
    {"init", SSPFW_PATH, .help = "a safetensors file with the first weights"},
    INIT_SKIP,
    INIT_SCHEMA,
    {"class_weights", SSPFW_ANY,
     .help = "`balanced`, or a factor for each label; it weights the training rows"},
    FREEZE,
    GROUPS,
    {"delay", SSPFW_VARIANT, .fields = delays, .help = "time added to each step"},
    {"early_stopping", SSPFW_SECTION, .fields = early_stopping,
     .help =
         "stop when the loss on held-out rows, or another metric, no longer improves; keep the best weights"},
    {0},
};

static const sspfw_option target[] = {
    {"accuracy", SSPFW_NUMBER, .min = 0, .max = 1, .help = "this test accuracy or more"},
    {"loss", SSPFW_NUMBER, .help = "this test loss or less"},
    TARGET_OPTIONS,
    {0},
};

static const sspfw_option eval[] = {
    {"every", SSPFW_INT, .fallback = "auto", COUNT, .choices = "auto|update|epoch|end",
     .help = "steps of all workers between evaluations; `auto` makes about twenty"},
    {"target", SSPFW_SECTION, .fields = target,
     .help = "end the run at the first evaluation that reaches it"},
    {0},
};

static const sspfw_option outputs[] = {
    {"trace", SSPFW_BOOL, .fallback = "true", .help = "write trace.csv"},
    {"trace_limit", SSPFW_INT, .fallback = "1000000", .min = 0, .max = 1e15, .help = "the most rows in it"},
    {"events", SSPFW_BOOL, .fallback = "true", .help = "write events.bin, which `sspfw replay` needs"},
    {0},
};

static const sspfw_option checkpoints[] = {
    {"enabled", SSPFW_BOOL, .fallback = "true", .help = "write checkpoints, which --resume needs"},
    {"every_seconds", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "60", DURATION,
     .help = "of real time; one is also written at the end and on a signal"},
    {0},
};

static const sspfw_option topk[] = {
    {"fraction", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "0.01", .min = 0, .max = 1,
     .help = "the share of the values that is sent"},
    {0},
};

static const sspfw_option compressions[] = {
    {"none", SSPFW_SECTION, .fields = no_options, .help = "four bytes a value"},
    {"bf16", SSPFW_SECTION, .fields = no_options, .help = "two bytes a value, rounded to the nearest"},
    {"topk", SSPFW_SECTION, .fields = topk,
     .help = "only the largest values; the rest is added to later pushes"},
    {0},
};

#define SHARDS                                                                                               \
    {                                                                                                        \
        "shards", SSPFW_INT, .fallback = "1", .min = 1, .max = 4096,                                         \
                             .help = "servers, each with a part of the weights"                              \
    }

static const sspfw_option mpi[] = {
    SHARDS,
    {"timeout", SSPFW_NUMBER, .fallback = "60", .min = 0.2, .max = 1e9,
     .help = "seconds of silence from a rank that end the job"},
    {0},
};

static const sspfw_option serve[] = {
    {"wait_for", SSPFW_INT, .fallback = "1", .min = 1, .max = 1e6,
     .help = "processes that must have joined before the first step"},
    {"timeout", SSPFW_NUMBER, .fallback = "10", .min = 0.2, .max = 1e6,
     .help = "seconds of silence after which a process, or the server, counts as dead"},
    {"encrypt", SSPFW_BOOL, .fallback = "true",
     .help = "encrypt every message. The key is needed to join either way"},
    {0},
};

static const sspfw_option threads[] = {
    {"threads", SSPFW_INT, .min = 1, .max = 4096, .help = "by default, the cores that the process may use"},
    {0},
};

static const sspfw_option churn[] = {
    {"online", SSPFW_NUMBER, SSPFW_REQUIRED, .min = 1e-6, .max = 1e9,
     .help = "the mean seconds that a worker stays online"},
    {"offline", SSPFW_NUMBER, SSPFW_REQUIRED, .min = 1e-6, .max = 1e9,
     .help = "the mean seconds that it stays offline"},
    {0},
};

static const sspfw_option sim[] = {
    {"step_time", SSPFW_NUMBER, .fallback = "1e-3", .min = 1e-9, .max = 1e9,
     .help = "seconds that a step takes, before `train.delay`"},
    SLOWDOWN,
    {"latency", SSPFW_NUMBER, .fallback = "5e-5", DURATION, .help = "seconds that a message takes one way"},
    {"bandwidth", SSPFW_NUMBER, .fallback = "1.25e9", .min = 1, .max = SSPFW_UNLIMITED,
     .help = "bytes a second each way on the server's link, which all workers share"},
    {"server_time", SSPFW_NUMBER, .fallback = "0", DURATION,
     .help = "seconds that the server works on each push, one push at a time"},
    SHARDS,
    {"conditions", SSPFW_PATH,
     .help = "a CSV file of changes to each worker's speed, link and presence over time"},
    {"churn", SSPFW_SECTION, .fields = churn,
     .help = "each worker is online and offline in turn, for exponentially distributed spells"},
    {"serialize", SSPFW_BOOL, .fallback = "false",
     .help = "pass every message as bytes, between two copies of the policy that share no memory"},
    {0},
};

static const sspfw_option executors[] = {
    {"auto", SSPFW_SECTION, .fields = no_options,
     .help = "`mpi` under an MPI launcher, `serve` under `sspfw serve`, and otherwise `threads`"},
    {"threads", SSPFW_SECTION, .fields = threads, .help = "all workers in this process, in real time"},
    {"sim", SSPFW_SECTION, .fields = sim, .help = "real gradients in virtual time"},
    {"mpi", SSPFW_SECTION, .fields = mpi, .help = "the first ranks serve, and the others run the workers"},
    {"serve", SSPFW_SECTION, .fields = serve,
     .help = "`sspfw serve` has the server, and processes of `sspfw work` come and go"},
    {0},
};

#define POLICY                                                                                               \
    {                                                                                                        \
        "policy", SSPFW_PLUGIN, .fallback = "sync_avg", .kind = SSPFW_KIND_POLICY,                           \
                                .help = "how pushes are handled"                                             \
    }
#define OPTIMIZER                                                                                            \
    {                                                                                                        \
        "optimizer", SSPFW_PLUGIN, .fallback = "{plugin: sgd, lr: 0.01}", .kind = SSPFW_KIND_OPTIMIZER,      \
                                   .help = "the server's or, under some policies, each worker's own"         \
    }
#define SCHEDULE                                                                                             \
    {                                                                                                        \
        "schedule", SSPFW_VARIANT, .fallback = "constant", .fields = schedules,                              \
                                   .help = "how the rate changes with the steps that are pushed"             \
    }

static const sspfw_option server[] = {
    {"model", SSPFW_PLUGIN, SSPFW_REQUIRED, .kind = SSPFW_KIND_MODEL, .help = "what it holds"},
    POLICY,
    OPTIMIZER,
    SCHEDULE,
    {"init", SSPFW_PATH, .help = "a safetensors file with the first weights"},
    INIT_SKIP,
    INIT_SCHEMA,
    FREEZE,
    GROUPS,
    {"rank", SSPFW_INT, .min = 0, .max = 4095,
     .help = "the MPI rank that hosts it; by default it is spread over `executor.shards`"},
    {0},
};

static const sspfw_option role[] = {
    {"count", SSPFW_INT, .fallback = "1", .min = 1, .max = MAX_WORKERS, .help = "workers with this role"},
    {"worker", SSPFW_PLUGIN, .kind = SSPFW_KIND_WORKER,
     .help = "what each does; by default the built-in training loop"},
    {"server", SSPFW_TEXT,
     .help = "the one that the built-in loop trains; by default the only one, or `model`"},
    {0},
};

static const sspfw_option queue[] = {
    {"capacity", SSPFW_INT, .fallback = "64", .min = 1, .max = 1e9, .help = "the most records in it"},
    {"when_full", SSPFW_CHOICE, .fallback = "wait", .choices = "wait|drop_oldest",
     .help = "whether a worker that puts must wait for room, or the oldest records make way"},
    {0},
};

const sspfw_option settings_table[] = {
    {"name", SSPFW_TEXT, .help = "of the run; by default the config's file name"},
    {"seed", SSPFW_INT, .fallback = "0", .min = 0, .max = SSPFW_UNLIMITED, .help = "of everything random"},
    {"workers", SSPFW_INT, .min = 1, .max = MAX_WORKERS,
     .help = "by default one for each core or, on MPI, each rank that does not serve"},
    {"dataset", SSPFW_PLUGIN, .kind = SSPFW_KIND_DATASET,
     .help = "the rows to learn from; only `roles` can do without"},
    {"model", SSPFW_PLUGIN, .kind = SSPFW_KIND_MODEL, .help = "what is trained, unless there are `servers`"},
    POLICY,
    OPTIMIZER,
    SCHEDULE,
    {"servers", SSPFW_SECTION, SSPFW_NAMED, .fields = server,
     .help = "several models, in place of `model`, `policy`, `optimizer` and `schedule`"},
    {"roles", SSPFW_SECTION, SSPFW_NAMED, .fields = role,
     .help = "workers with different jobs, in place of `workers`"},
    {"queues", SSPFW_SECTION, SSPFW_NAMED, .fields = queue, .help = "they carry records between roles"},
    {"train", SSPFW_SECTION, .fallback = "{}", .fields = train,
     .help = "batches and budgets; one budget is required"},
    {"compression", SSPFW_VARIANT, .fallback = "none", .fields = compressions, .help = "of pushes"},
    {"eval", SSPFW_SECTION, .fallback = "{}", .fields = eval, .help = "evaluation during the run"},
    {"checkpoint", SSPFW_SECTION, .fallback = "{}", .fields = checkpoints,
     .help = "saving all that --resume needs"},
    {"output", SSPFW_SECTION, .fallback = "{}", .fields = outputs, .help = "what the run folder gets"},
    {"executor", SSPFW_VARIANT, .fallback = "auto", .fields = executors, .help = "where the workers run"},
    {"sweep", SSPFW_ANY, .help = "what `sspfw sweep` varies; `sspfw run` ignores it"},
    {0},
};
