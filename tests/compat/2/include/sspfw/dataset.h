/* Dataset plugins. A dataset describes its rows and reads them by index. The host decides who reads which
 * rows, and in what order. A process has one instance, however many workers it runs.
 */
#ifndef SSPFW_DATASET_H
#define SSPFW_DATASET_H

#include <sspfw/data.h>
#include <sspfw/plugin.h>

/* What `create` fills in. Anything pointed to must live as long as the instance. */
typedef struct sspfw_dataset_setup {
    sspfw_data *data; /* the host's, zeroed */
    uint64_t train_rows;
    uint64_t test_rows; /* may be 0 */

    /* Optional UTF-8 text, stored with the weights and handed back to `open`: whatever was learnt from the
     * training rows and is needed to read new ones (column names, scaling, categories). For rows with fields
     * it may be of any length; else it must fit in a header of 100 MB. */
    const char *schema;

    /* Optional: a file from which `open` would read just the test rows. */
    const char *test_path;

    /* Revision 2, set by the host. If the first weights were trained on this dataset plugin, this has their
     * file's path, and the `data` and `schema` stored with them; else it is NULL. Read the rows by that
     * schema, so that each weight keeps its meaning, and hand the schema on. It lives as long as the
     * instance. */
    const struct sspfw_input *initial;

    /* Revision 2; optional. A hash that changes with any row of either split. If it is 0, the host reads all
     * rows to make one. Leave it 0 if host->revision is 1. */
    uint64_t fingerprint;

    /* Revision 2; optional, for rows that are read from a disk. So many consecutive training rows are cheap
     * to read together. The host then shuffles blocks of rows, and gives each worker long runs of them. */
    uint64_t block_rows;

    /* Revision 2; optional, if a row has one target. [train_rows]: the `y` of each training row, so that the
     * host need not read the rows to count their classes. */
    const float *targets;
} sspfw_dataset_setup;

/* A file of new rows, for `sspfw predict` and `sspfw eval`. All of this lives as long as the instance. */
typedef struct sspfw_input {
    const char *path;       /* may be a pipe, so read it once and in order */
    const sspfw_data *data; /* as it was in training */
    const char *schema;     /* likewise; "" if there was none */
    uint32_t targets;       /* 1 if targets are wanted. If 0, they need not be there, nor make sense */

    /* Revision 2. The columns that `predict --keep` names, as the user wrote them. See `kept_cell`. */
    const char *const *keep;
    uint32_t keep_count;
} sspfw_input;

typedef struct sspfw_dataset {
    const char *help;
    const sspfw_option *options;
    uint64_t size; /* of `self` */

    /* Loads the data and describes it. For a run that an earlier release began, host->revision is that
     * release's, and the rows must come out as they did then, or the run cannot be resumed or replayed. */
    int32_t (*create)(void *self, const sspfw_host *host, sspfw_dataset_setup *setup);

    /* Fills the batch with the rows of `split` (SSPFW_TRAIN or SSPFW_TEST) that `indices` lists, batch->rows
     * of them. Unlike any other call, this runs on many threads at once, so it must change nothing. */
    int32_t (*read)(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch);

    /* Optional, for `train.partition: dataset`. Writes the training rows of one worker to `indices`, which
     * has room for all of them, and returns how many it wrote. */
    uint64_t (*partition)(void *self, uint32_t worker, uint32_t workers, uint64_t *indices);

    /* Optional pair, for prediction. `open` starts an instance in place of `create`, and must not need the
     * training data. `next` fills the batch with the following rows, at most batch->rows, and sets that to
     * their number: 0 at the end. Sparse entries must last until the next call. A target that is missing,
     * or is of a class that training never saw, is NaN. The writer of a pipe may be waiting for its
     * answers, so give the rows that have arrived, and wait only for the first. */
    int32_t (*open)(void *self, const sspfw_host *host, const sspfw_input *input);
    int32_t (*next)(void *self, sspfw_batch *batch);

    /* Optional: frees what did not come from host->allocate. Called after a failed start too. */
    void (*destroy)(void *self);

    /* Revision 2; optional, for `predict --keep`. Gives the text in the column input->keep[index], for a row
     * of the batch that `next` last filled. `open` must refuse a column that the file lacks. */
    const char *(*kept_cell)(void *self, uint64_t row, uint32_t index);

    /* Revision 2; optional, with setup->block_rows. Says that `count` training rows from `first` on will soon
     * be read. As `read` does, it runs on many threads at once. */
    void (*prefetch)(const void *self, uint64_t first, uint64_t count);
} sspfw_dataset;

#define SSPFW_DATASET(table) SSPFW_DEFINE_PLUGIN(SSPFW_KIND_DATASET, sspfw_dataset, table)

#endif
