/* The checks of a dataset: what `read` writes, and that it always writes the same. */
#include "core/base/hash.h"
#include "core/model/vector.h"
#include "core/os/clock.h"
#include "core/os/parallel.h"
#include "core/probe/batch.h"
#include "core/probe/kinds.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

enum {
    ROWS = 13,
    SAMPLES = 8, /* batches that are read again and again */
    THREADS = 4,
    MAX_ROUNDS = 2000,
    MAX_HASHED = 1 << 20, /* bytes in a piece of the dataset's memory */
    UNWRITTEN = 0xff      /* in every byte. As a float it is a NaN */
};
static const double scan_seconds = 0.4, thread_seconds = 0.05;

/* One batch, and where its rows come from. */
struct reader {
    const struct dataset *data;
    struct arena arena;
    struct redzone *fences;
    sspfw_batch batch;
    uint32_t split;
    uint64_t indices[ROWS];
    struct error error; /* on a thread */
};

static bool reader_create(struct reader *made, const struct dataset *data, uint64_t rows,
                          struct error *error) {
    made->data = data;
    return batch_fence(&made->batch, &made->arena, &made->fences, &data->row_format, rows, error);
}

static uint64_t rows_in(const struct dataset *data, uint32_t split) {
    return split == SSPFW_TRAIN ? data->setup.train_rows : data->setup.test_rows;
}

static const char *split_name(const struct reader *from) {
    return from->split == SSPFW_TRAIN ? "training" : "test";
}

static bool read_rows(struct reader *from, struct error *fault) {
    const sspfw_data *form = &from->data->row_format;
    sspfw_batch batch = from->batch;
    memset(batch.y, UNWRITTEN, batch.rows * target_width(form) * sizeof(float));
    if (form->sparse) {
        memset(batch.lengths, UNWRITTEN, batch.rows * sizeof *batch.lengths);
        memset((void *)batch.columns, 0, batch.rows * sizeof *batch.columns);
        memset((void *)batch.values, 0, batch.rows * sizeof *batch.values);
    } else {
        memset(batch.x, UNWRITTEN, batch.rows * form->features * sizeof(float));
    }
    if (!dataset_read(from->data, from->split, from->indices, &batch, fault))
        return false;
    return (batch.rows == from->batch.rows && batch.x == from->batch.x && batch.y == from->batch.y) ||
           fail(fault,
                "`read` changes batch->rows, x or y themselves; it must fill the arrays that it is given");
}

/* These two return what is wrong with a row, or NULL. */
static const char *judge_floats(struct reader *from, const char *name, const float *values, uint64_t count) {
    if (floats_finite(values, count))
        return NULL;
    uint64_t at = 0;
    while (isfinite(values[at]))
        at++;
    uint32_t bits = 0;
    memcpy(&bits, &values[at], sizeof bits);
    return bits == UINT32_MAX
               ? arena_printf(&from->arena,
                              "%s[%" PRIu64 "] is left unwritten; `read` must write all %" PRIu64
                              ", zeros too",
                              name, at, count)
               : arena_printf(&from->arena,
                              "%s[%" PRIu64 "] is %g; replace it, or refuse the row in `create`", name, at,
                              (double)values[at]);
}

static const char *judge_row(struct reader *from, uint64_t row) {
    const sspfw_data *form = &from->data->row_format;
    const sspfw_batch *batch = &from->batch;
    const float *y = batch->y + row * target_width(form);
    const char *wrong = judge_floats(from, "y", y, target_width(form));
    if (wrong)
        return wrong;
    if (form->task == SSPFW_CLASSIFICATION && (!is_class(form, *y) || *y != floorf(*y)))
        return arena_printf(&from->arena, "its class is %g; classes are whole numbers from 0 to %" PRIu64,
                            (double)*y, form->outputs - 1);
    if (!form->sparse)
        return judge_floats(from, "x", batch->x + row * form->features, form->features);
    const uint32_t length = batch->lengths[row];
    if (length == UINT32_MAX || (length > 0 && !(batch->columns[row] && batch->values[row])))
        return "its entry of `lengths`, `columns` or `values` is left unwritten; `read` must set all three";
    for (uint32_t i = 0; i < length; i++)
        if (batch->columns[row][i] >= form->features)
            return arena_printf(&from->arena, "it has column %u; columns are from 0 to %" PRIu64,
                                batch->columns[row][i], form->features - 1);
    return judge_floats(from, "values", batch->values[row], length);
}

/* From both ends inwards, since mistakes gather at the ends and the time may run out. */
static bool scan(struct reader *from, uint32_t split, uint64_t *seen, struct error *fault) {
    const uint64_t rows = rows_in(from->data, split);
    const double deadline = clock_now() + scan_seconds;
    from->split = split;
    for (uint64_t done = 0; done < rows && (done == 0 || clock_now() < deadline); done += ROWS) {
        for (uint64_t i = 0; i < ROWS; i++) {
            const uint64_t turn = (done + i) % rows;
            from->indices[i] = turn % 2 ? rows - 1 - turn / 2 : turn / 2;
        }
        from->batch.training = split == SSPFW_TRAIN && done / ROWS % 2 == 0;
        from->batch.random = sspfw_random_key(done, split);
        if (!read_rows(from, fault) || !redzones_intact(from->fences, "`read`", fault))
            return false;
        for (uint64_t i = 0; i < ROWS; i++) {
            const char *wrong = judge_row(from, i);
            if (wrong)
                return fail(fault, "%s row %" PRIu64 ": %s", split_name(from), from->indices[i], wrong);
        }
        *seen += rows - done < ROWS ? rows - done : ROWS;
    }
    return true;
}

static bool read_sample(struct reader *from, uint64_t sample, bool training, struct error *fault) {
    uint64_t stream = sample;
    from->split = sample % 2 && !training && from->data->setup.test_rows > 0 ? SSPFW_TEST : SSPFW_TRAIN;
    for (uint64_t i = 0; i < ROWS; i++)
        from->indices[i] = sspfw_random_below(&stream, rows_in(from->data, from->split));
    from->batch.training = training;
    from->batch.random = sspfw_random_bits(&stream);
    return read_rows(from, fault);
}

static bool hash_samples(struct reader *from, bool training, uint64_t hashes[static SAMPLES],
                         struct error *fault) {
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        if (!read_sample(from, sample, training, fault))
            return false;
        hashes[sample] = batch_hash(&from->batch, &from->data->row_format);
    }
    return true;
}

static bool check_twice(struct reader *from, bool training, struct error *fault) {
    uint64_t first[SAMPLES], second[SAMPLES];
    return hash_samples(from, training, first, fault) && hash_samples(from, training, second, fault) &&
           (memcmp(first, second, sizeof first) == 0 ||
            fail(fault,
                 "two identical reads%s give different rows; keep no state in `read`, and take random "
                 "numbers from batch->random",
                 training ? " in training" : ""));
}

static bool check_alone(struct reader *many, struct reader *one, struct error *fault) {
    const sspfw_data *form = &many->data->row_format;
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        if (!read_sample(many, sample, false, fault))
            return false;
        uint64_t hashes[ROWS];
        for (uint64_t i = 0; i < ROWS; i++)
            hashes[i] = row_hash(&many->batch, form, i);
        one->split = many->split;
        for (uint64_t i = ROWS; i-- > 0;) {
            one->indices[0] = many->indices[i];
            if (!read_rows(one, fault) || !redzones_intact(one->fences, "`read` of one row", fault))
                return false;
            if (judge_row(one, 0) || row_hash(&one->batch, form, 0) != hashes[i])
                return fail(fault,
                            "%s row %" PRIu64 " differs when read alone and as row %" PRIu64
                            " of a batch; unless batch->training is set, only its index may decide a row",
                            split_name(many), many->indices[i], i);
        }
    }
    return true;
}

struct race {
    struct reader readers[THREADS];
    uint64_t wanted[SAMPLES];
    double deadline;
};

static void read_in_race(void *context, uint64_t index) {
    struct race *all = context;
    struct reader *from = &all->readers[index];
    for (uint64_t round = 0; round < SAMPLES || (round < MAX_ROUNDS && clock_now() < all->deadline);
         round++) {
        const uint64_t sample = (round + index) % SAMPLES;
        if (!read_sample(from, sample, true, &from->error))
            return;
        if (batch_hash(&from->batch, &from->data->row_format) != all->wanted[sample]) {
            fail(&from->error,
                 "rows differ when %d threads read at once; `read` may use no shared scratch memory",
                 THREADS);
            return;
        }
    }
}

static uint64_t hash_state(const struct instance *running) {
    uint64_t hash = hash_bytes(running->self, running->plugin->as.dataset.size, 0);
    for (const struct redzone *each = running->redzones; each; each = each->next)
        hash = each->size <= MAX_HASHED ? hash_bytes(each->bytes, each->size, hash) : hash;
    return hash;
}

/* A race shows only by luck. A change to the instance shows for certain, so that is looked for first. */
static bool check_threads(struct reader *from, struct error *fault) {
    const struct instance *running = &from->data->instance;
    struct race all = {0};
    const uint64_t before = hash_state(running);
    bool sound = hash_samples(from, true, all.wanted, fault) &&
                 (hash_state(running) == before ||
                  fail(fault, "`read` changes its instance's memory; many threads call it at once, so it may "
                              "write only to the batch and to locals"));
    for (size_t i = 0; i < THREADS; i++)
        sound = sound && reader_create(&all.readers[i], from->data, ROWS, fault);
    all.deadline = clock_now() + thread_seconds;
    if (sound)
        parallel_run(THREADS, THREADS, read_in_race, &all);
    for (size_t i = 0; i < THREADS; i++) {
        sound = error_propagate(fault, &all.readers[i].error) && sound;
        arena_free(&all.readers[i].arena);
    }
    return sound;
}

bool probe_dataset(struct findings *found, const struct dataset *data) {
    struct error *fault = &found->fault;
    struct reader many = {0}, one = {0};
    uint64_t seen = 0;
    const bool shaped = redzones_intact(data->instance.redzones, "`create`", fault) &&
                        reader_create(&many, data, ROWS, fault) && reader_create(&one, data, 1, fault) &&
                        scan(&many, SSPFW_TRAIN, &seen, fault) && scan(&many, SSPFW_TEST, &seen, fault);
    const char *shapes = arena_printf(&found->arena, "shapes and values (%" PRIu64 " of %" PRIu64 " rows)",
                                      seen, data->setup.train_rows + data->setup.test_rows);
    findings_note(found, shaped ? shapes : "shapes and values", shaped);
    const bool sound = shaped &&
                       findings_note(found, "repeatable reads",
                                     check_twice(&many, false, fault) && check_twice(&many, true, fault) &&
                                         check_alone(&many, &one, fault)) &&
                       findings_note(found, "reads from several threads", check_threads(&many, fault));
    arena_free(&many.arena);
    arena_free(&one.arena);
    return sound;
}
