/* What a format of files, such as CSV or Parquet, gives to the code for tables: the names of the columns, and
 * rows of text cells. Roles, scales and categories are the same for every format. */
#pragma once

#include "plugins/datasets/table/layout.h"
#include "plugins/datasets/table/store.h"

/* What is known of a file before its rows are read. */
struct heading {
    const char *path;
    uint32_t width;
    const char *const *names; /* [width]; "" for a column that has none */
    bool has_header;          /* false if the file does not name its columns */

    /* Optional, [width]: for each column that the file says holds dates, their form, as in the option
     * `dates`. Those strings must last as long as the instance. */
    const char *const *date_formats;

    /* A format other than CSV leaves these as they are. */
    uint64_t line;           /* of the header, for messages */
    uint32_t trailing_empty; /* the last columns that have no name, or in the first rows no value */
    char delimiter;
    char stated_mark; /* the option `decimal`, if it applies to this file; else 0 */
};

struct table_format;

/* An open file. */
struct table_file {
    const struct table_format *format;
    const sspfw_host *host;
    bool is_training; /* the options describe this file. If false, the layout is known */
    void *state;      /* format->size zeroed bytes, for the format's own use */
    struct heading heading;

    /* The current row: [heading.width] cells in UTF-8, without blanks at their ends, and "" if missing. */
    const char *const *cells;
    uint64_t line; /* messages start with `PATH:LINE:`; a format without lines counts rows from 1 */

    /* For prediction from a pipe, whose writer may be waiting for answers. A format may ignore these. */
    bool streaming;     /* `open` can wait for the first lines only */
    bool must_not_wait; /* if no row has arrived, `next` finds none, and sets `timed_out` */
    bool timed_out;

    bool ends_in_totals; /* may be set at the end: the last row seems to hold sums of the others */
};

typedef void row_visitor(void *context, const char *const *cells, uint32_t width);

/* A function that fails has told file->host why. */
struct table_format {
    const char *name;            /* of the dataset plugin */
    const char *too_few_columns; /* optional: advice that ends the error for a table of one column */
    size_t size;                 /* of `state` */

    /* Opens heading.path, and fills in the heading. A width of 0 says that the file has nothing in it, which
     * is allowed only if it is one of `several`. `first` is the heading of the first of those, or NULL. */
    bool (*open)(struct table_file *file, struct layout *layout, bool several, const struct heading *first);

    /* Sets `cells` and `line` to the next row, good until the next call, or sets *found to false. */
    bool (*next)(struct table_file *file, bool *found);

    /* Optional, for formats whose decimal mark varies. Shows the first rows, without moving past them. */
    bool (*sample)(struct table_file *file, row_visitor *visit, void *context);

    /* Optional: adds all rows to the store, faster than calls of `next` would. */
    bool (*read_all)(struct table_file *file, struct row_store *store);

    /* Called after a failed `open` too. */
    void (*close)(struct table_file *file);
};

/* `file` has its format, host and `is_training` set. Close it whatever the result. */
bool table_file_open(struct table_file *file, const char *path, struct layout *layout, bool several,
                     const struct heading *first);

/* Closing a zeroed or closed file does nothing. */
void table_file_close(struct table_file *file);

/* Warns that a test file's or an input's last row, at `line`, was read although it seems to hold totals. */
void table_file_report_totals(const struct table_file *file, uint64_t line);
