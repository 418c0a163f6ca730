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
    MOST_ACTS = 8,
    ROWS = 4,
    WIDEST = 16
};

typedef struct {
    uint64_t worker, serial;
} record;

typedef struct {
    int64_t type;
    uint64_t count, most, from;
    sspfw_replica *model;
    sspfw_queue *queue;
    sspfw_updater *updater;
} act;

typedef struct {
    act acts[MOST_ACTS];
    uint64_t act_count, index, train_rows;
    sspfw_metric *accepted, *version, *renewed, *serial, *gaps, *error;
    uint64_t *serials; /* kept: the next to put, and the next expected of each of the first workers */
    uint64_t *digest;  /* in memory of its own, which `archive` saves */
} puppet;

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

static void open_act(puppet *self, act *made, const sspfw_host *host, sspfw_worker_setup *setup,
                     const sspfw_value *section) {
    const char *name = host->get(host, section, "name")->text;
    const int64_t type = made->type = section->integer;
    made->from = (uint64_t)host->get(host, section, "from")->integer;
    if (type == PUT || type == TAKE) {
        made->queue =
            setup->open_queue(setup, name, type == PUT ? SSPFW_WILL_PUT : SSPFW_WILL_TAKE, sizeof(record));
        made->count = (uint64_t)host->get(host, section, "count")->integer;
        const sspfw_value *most = host->get(host, section, "most");
        made->most = most->type == SSPFW_VALUE_NULL ? made->count : (uint64_t)most->integer;
    } else if (type == SAVE || (type == PULL && made > self->acts && made[-1].model && made->from > 0)) {
        made->model = made[-1].model; /* that of the act before */
    } else if (type < SAVE) {
        const bool of_weights = type == CLAIM || type == LEARN_ALONE;
        made->model = setup->open_server(setup, name,
                                         type == PULL ? 0
                                         : of_weights ? SSPFW_WILL_PUSH_WEIGHTS
                                                      : SSPFW_WILL_PUSH_GRADIENTS,
                                         ROWS);
    }
    if (type == LEARN_ALONE)
        made->updater = setup->new_updater(setup, host->get(host, section, "optimizer"), made->model->count);
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    puppet *self = instance;
    const sspfw_value *list = sspfw_get(host, "acts");
    self->act_count = list->count;
    self->index = setup->index;
    self->train_rows = setup->train_rows;
    const bool swapped = getenv("PUPPET_KEEPS_IN_REVERSE");
    for (int turn = 0; turn < 2; turn++)
        if (turn == swapped)
            self->serials = host->keep(host, "serials", 1 + WIDEST, sizeof(uint64_t), 0);
        else
            host->keep(host, "spare", 1 + WIDEST, sizeof(uint64_t), 0);
    self->digest = calloc(1, sizeof *self->digest);
    for (uint64_t i = 0; i < list->count && i < MOST_ACTS; i++)
        open_act(self, &self->acts[i], host, setup, list->items[i]);
    self->accepted = setup->open_metric(setup, "accepted", SSPFW_MEAN);
    self->version = setup->open_metric(setup, "seen_version", SSPFW_LATEST);
    self->renewed = setup->open_metric(setup, "renewed", SSPFW_MEAN);
    self->serial = setup->open_metric(setup, "serial", SSPFW_MEAN);
    self->gaps = setup->open_metric(setup, "out_of_order", SSPFW_MEAN);
    self->error = setup->open_metric(setup, "error", SSPFW_MEAN);
    return SSPFW_OK;
}

static double differentiate(puppet *self, sspfw_replica *model, sspfw_step *step) {
    float x[ROWS * WIDEST], y[ROWS] = {0}, output[ROWS], checked[ROWS];
    uint64_t stream = step->random ^ *self->digest, indices[ROWS];
    for (uint64_t row = 0; row < ROWS; row++) {
        indices[row] = sspfw_random_below(&stream, self->train_rows);
        for (uint64_t i = 0; i < model->inputs; i++)
            y[row] += x[row * model->inputs + i] = sspfw_random_uniform(&stream) - 0.5F;
    }
    if (self->train_rows > 0)
        step->read(step, SSPFW_TRAIN, indices, ROWS, x, y);
    model->infer(model, NULL, x, ROWS, checked);
    model->forward(model, x, ROWS, output);
    double loss = 0;
    for (uint64_t row = 0; row < ROWS; row++) {
        loss += (double)((checked[row] - y[row]) * (checked[row] - y[row])) / ROWS;
        output[row] = 2 * (output[row] - y[row]) / ROWS;
    }
    model->backward(model, output);
    self->error->report(self->error, loss);
    return loss;
}

static void act_on_model(puppet *self, const act *now, sspfw_step *step) {
    sspfw_replica *model = now->model;
    if (now->type == PULL) {
        self->version->report(self->version, (double)model->version);
        self->renewed->report(self->renewed, model->renewed);
        model->pull(model);
        return;
    }
    if (now->type == SAVE) {
        if (step->number == now->from)
            model->save(model);
        return;
    }
    for (uint64_t i = 0; now->type <= CLAIM && i < model->count; i++)
        (now->type == CLAIM ? model->weights : model->gradient)[i] = (float)(self->index + 1);
    const double loss = now->type <= CLAIM ? (double)NAN : differentiate(self, model, step);
    if (now->updater)
        now->updater->update(now->updater, model->weights, model->gradient, 1);
    (now->type == CLAIM || now->updater ? model->push_weights : model->push_gradient)(model, loss);
}

static void look_at_records(puppet *self, const sspfw_queue *queue) {
    for (uint64_t i = 0; i < queue->count; i++) {
        const record *got = (const record *)queue->records + i;
        *self->digest = sspfw_random_key(*self->digest ^ got->worker, got->serial);
        self->serial->report(self->serial, (double)got->serial);
        self->gaps->report(self->gaps, got->serial < self->serials[1 + got->worker % WIDEST]);
        self->serials[1 + got->worker % WIDEST] = got->serial + 1;
    }
}

static void put_records(puppet *self, const act *now) {
    record records[WIDEST];
    for (uint64_t i = 0; i < now->count && i < WIDEST; i++)
        records[i] = (record){self->index, self->serials[0]++};
    now->queue->put(now->queue, records, now->count < WIDEST ? now->count : WIDEST);
}

static int32_t take_step(void *instance, sspfw_step *step) {
    puppet *self = instance;
    for (const act *now = self->acts; now < self->acts + self->act_count; now++) {
        if (now->type == TAKE)
            look_at_records(self, now->queue);
        if (now->type == CLAIM && step->number > now->from)
            self->accepted->report(self->accepted, now->model->verdict == SSPFW_ACCEPTED);
    }
    for (const act *now = self->acts; now < self->acts + self->act_count; now++) {
        if (step->number < now->from)
            continue;
        if (now->type >= LEAVE) {
            (now->type == LEAVE ? step->leave : step->stop)(step);
            break;
        }
        if (now->model)
            act_on_model(self, now, step);
        else if (now->type == PUT)
            put_records(self, now);
        else
            now->queue->take(now->queue, now->count,
                             now->most - (step->number == 0 && now->most > now->count));
    }
    return SSPFW_OK;
}

static void save_or_load(void *instance, sspfw_archive *archive) {
    archive->transfer(archive, ((puppet *)instance)->digest, sizeof(uint64_t));
}

static void destroy(void *instance) {
    free(((puppet *)instance)->digest);
}

static const sspfw_worker table = {.help = "for tests: does what its acts say",
                                   .options = options,
                                   .size = sizeof(puppet),
                                   .create = create,
                                   .step = take_step,
                                   .archive = save_or_load,
                                   .destroy = destroy};
SSPFW_WORKER(table);
