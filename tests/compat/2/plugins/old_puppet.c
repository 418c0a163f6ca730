/* A worker that does in each step what its `acts` say. All that it has taken from queues goes into `digest`,
 * and that into what it learns, so that its result depends on the order of everything. */
#include <sspfw/random.h>
#include <sspfw/worker.h>

#include <stdbool.h>
#include <stdlib.h>

enum {
    PULL,
    CONSTANT,
    CLAIM,
    LEARN,
    LEARN_ALONE,
    SAVE,
    PUT,
    TAKE,
    LEAVE,
    STOP
};

enum {
    MAX_ACTS = 8,
    ROWS = 4,
    MAX_WIDTH = 16
};

struct record {
    uint64_t worker, serial;
};

struct act {
    int64_t type;
    uint64_t count, most, from;
    sspfw_replica *model;
    sspfw_queue *queue;
    sspfw_updater *updater;
};

struct puppet {
    struct act acts[MAX_ACTS];
    uint64_t act_count, index, train_rows;
    sspfw_metric *accepted, *version, *renewed, *serial, *gaps, *error;
    uint64_t *serials; /* kept: the next to put, and the next expected of each of the first workers */
    uint64_t *digest;  /* in memory of its own, which `archive` saves */
};

#define NAME                                                                                                 \
    { "name", SSPFW_TEXT, .fallback = "model" }
#define FROM                                                                                                 \
    { "from", SSPFW_INT, .fallback = "0", .help = "the first step in which it does so" }
static const sspfw_option plain[] = {NAME, FROM, {0}};
static const sspfw_option counted[] = {
    NAME, FROM, {"count", SSPFW_INT, .fallback = "1"}, {"most", SSPFW_INT, .flags = 0}, {0}};
static const sspfw_option with_optimizer[] = {
    NAME,
    FROM,
    {"optimizer", SSPFW_PLUGIN, .fallback = "{plugin: adam, lr: 0.05}", .kind = SSPFW_KIND_OPTIMIZER},
    {0}};
static const sspfw_option acts[] = {
    {"pull", SSPFW_SECTION, .fields = plain},
    {"constant", SSPFW_SECTION, .fields = plain, .help = "pushes a gradient that is index + 1 everywhere"},
    {"claim", SSPFW_SECTION, .fields = plain, .help = "pushes weights that are index + 1 everywhere"},
    {"learn", SSPFW_SECTION, .fields = plain,
     .help = "pushes a gradient towards the dataset, or the sum of x"},
    {"learn_alone", SSPFW_SECTION, .fields = with_optimizer,
     .help = "applies that itself, and pushes weights"},
    {"save", SSPFW_SECTION, .fields = plain},
    {"put", SSPFW_SECTION, .fields = counted},
    {"take", SSPFW_SECTION, .fields = counted},
    {"leave", SSPFW_SECTION, .fields = plain},
    {"stop", SSPFW_SECTION, .fields = plain},
    {0}};
static const sspfw_option options[] = {{"acts", SSPFW_VARIANT, SSPFW_LIST, "[]", .fields = acts}, {0}};

static void open_act(struct puppet *puppet, struct act *act, const sspfw_host *host,
                     sspfw_worker_setup *setup, const sspfw_value *section) {
    const char *name = host->get(host, section, "name")->text;
    const int64_t type = act->type = section->integer;
    act->from = (uint64_t)host->get(host, section, "from")->integer;
    if (type == PUT || type == TAKE) {
        act->queue = setup->open_queue(setup, name, type == PUT ? SSPFW_WILL_PUT : SSPFW_WILL_TAKE,
                                       sizeof(struct record));
        act->count = (uint64_t)host->get(host, section, "count")->integer;
        const sspfw_value *most = host->get(host, section, "most");
        act->most = most->type == SSPFW_VALUE_NULL ? act->count : (uint64_t)most->integer;
    } else if (type == SAVE || (type == PULL && act > puppet->acts && act[-1].model && act->from > 0)) {
        act->model = act[-1].model; /* that of the act before */
    } else if (type < SAVE) {
        const bool of_weights = type == CLAIM || type == LEARN_ALONE;
        act->model = setup->open_server(setup, name,
                                        type == PULL ? 0
                                        : of_weights ? SSPFW_WILL_PUSH_WEIGHTS
                                                     : SSPFW_WILL_PUSH_GRADIENTS,
                                        ROWS);
    }
    if (type == LEARN_ALONE)
        act->updater = setup->new_updater(setup, host->get(host, section, "optimizer"), act->model->count);
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    struct puppet *puppet = instance;
    const sspfw_value *list = sspfw_get(host, "acts");
    puppet->act_count = list->count;
    puppet->index = setup->index;
    puppet->train_rows = setup->train_rows;
    const bool swapped = getenv("PUPPET_KEEPS_IN_REVERSE");
    for (int turn = 0; turn < 2; turn++)
        if (turn == swapped)
            puppet->serials = host->keep(host, "serials", 1 + MAX_WIDTH, sizeof(uint64_t), 0);
        else
            host->keep(host, "spare", 1 + MAX_WIDTH, sizeof(uint64_t), 0);
    puppet->digest = calloc(1, sizeof *puppet->digest);
    for (uint64_t i = 0; i < list->count && i < MAX_ACTS; i++)
        open_act(puppet, &puppet->acts[i], host, setup, list->items[i]);
    puppet->accepted = setup->open_metric(setup, "accepted", SSPFW_MEAN);
    puppet->version = setup->open_metric(setup, "seen_version", SSPFW_LATEST);
    puppet->renewed = setup->open_metric(setup, "renewed", SSPFW_MEAN);
    puppet->serial = setup->open_metric(setup, "serial", SSPFW_MEAN);
    puppet->gaps = setup->open_metric(setup, "out_of_order", SSPFW_MEAN);
    puppet->error = setup->open_metric(setup, "error", SSPFW_MEAN);
    return SSPFW_OK;
}

static double differentiate(struct puppet *puppet, sspfw_replica *model, sspfw_step *step) {
    float x[ROWS * MAX_WIDTH], y[ROWS] = {0}, output[ROWS], checked[ROWS];
    uint64_t stream = step->random ^ *puppet->digest, indices[ROWS];
    for (uint64_t row = 0; row < ROWS; row++) {
        indices[row] = sspfw_random_below(&stream, puppet->train_rows);
        for (uint64_t i = 0; i < model->inputs; i++)
            y[row] += x[row * model->inputs + i] = sspfw_random_uniform(&stream) - 0.5F;
    }
    if (puppet->train_rows > 0)
        step->read(step, SSPFW_TRAIN, indices, ROWS, x, y);
    model->infer(model, NULL, x, ROWS, checked);
    model->forward(model, x, ROWS, output);
    double loss = 0;
    for (uint64_t row = 0; row < ROWS; row++) {
        loss += (double)((checked[row] - y[row]) * (checked[row] - y[row])) / ROWS;
        output[row] = 2 * (output[row] - y[row]) / ROWS;
    }
    model->backward(model, output);
    puppet->error->report(puppet->error, loss);
    return loss;
}

static void act_on_model(struct puppet *puppet, const struct act *act, sspfw_step *step) {
    sspfw_replica *model = act->model;
    if (act->type == PULL) {
        puppet->version->report(puppet->version, (double)model->version);
        puppet->renewed->report(puppet->renewed, model->renewed);
        model->pull(model);
        return;
    }
    if (act->type == SAVE) {
        if (step->number == act->from)
            model->save(model);
        return;
    }
    for (uint64_t i = 0; act->type <= CLAIM && i < model->count; i++)
        (act->type == CLAIM ? model->weights : model->gradient)[i] = (float)(puppet->index + 1);
    const double loss = act->type <= CLAIM ? (double)NAN : differentiate(puppet, model, step);
    if (act->updater)
        act->updater->update(act->updater, model->weights, model->gradient, 1);
    (act->type == CLAIM || act->updater ? model->push_weights : model->push_gradient)(model, loss);
}

static void look_at_records(struct puppet *puppet, const sspfw_queue *queue) {
    for (uint64_t i = 0; i < queue->count; i++) {
        const struct record *record = (const struct record *)queue->records + i;
        *puppet->digest = sspfw_random_key(*puppet->digest ^ record->worker, record->serial);
        puppet->serial->report(puppet->serial, (double)record->serial);
        puppet->gaps->report(puppet->gaps, record->serial < puppet->serials[1 + record->worker % MAX_WIDTH]);
        puppet->serials[1 + record->worker % MAX_WIDTH] = record->serial + 1;
    }
}

static void put_records(struct puppet *puppet, const struct act *act) {
    struct record records[MAX_WIDTH];
    for (uint64_t i = 0; i < act->count && i < MAX_WIDTH; i++)
        records[i] = (struct record){puppet->index, puppet->serials[0]++};
    act->queue->put(act->queue, records, act->count < MAX_WIDTH ? act->count : MAX_WIDTH);
}

static int32_t take_step(void *instance, sspfw_step *step) {
    struct puppet *puppet = instance;
    for (const struct act *act = puppet->acts; act < puppet->acts + puppet->act_count; act++) {
        if (act->type == TAKE)
            look_at_records(puppet, act->queue);
        if (act->type == CLAIM && step->number > act->from)
            puppet->accepted->report(puppet->accepted, act->model->verdict == SSPFW_ACCEPTED);
    }
    for (const struct act *act = puppet->acts; act < puppet->acts + puppet->act_count; act++) {
        if (step->number < act->from)
            continue;
        if (act->type >= LEAVE) {
            (act->type == LEAVE ? step->leave : step->stop)(step);
            break;
        }
        if (act->model)
            act_on_model(puppet, act, step);
        else if (act->type == PUT)
            put_records(puppet, act);
        else
            act->queue->take(act->queue, act->count,
                             act->most - (step->number == 0 && act->most > act->count));
    }
    return SSPFW_OK;
}

static void save_or_load(void *instance, sspfw_archive *archive) {
    archive->transfer(archive, ((struct puppet *)instance)->digest, sizeof(uint64_t));
}

static void destroy(void *instance) {
    free(((struct puppet *)instance)->digest);
}

static const sspfw_worker table = {.help = "for tests: does what its acts say",
                                   .options = options,
                                   .size = sizeof(struct puppet),
                                   .create = create,
                                   .step = take_step,
                                   .archive = save_or_load,
                                   .destroy = destroy};
SSPFW_WORKER(table);
