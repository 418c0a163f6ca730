/* Opening and closing a file of any format. */
#include "plugins/datasets/table/format.h"

#include <stdlib.h>

bool table_file_open(struct table_file *file, const char *path, struct layout *layout, bool several,
                     const struct heading *first) {
    file->heading = (struct heading){.path = path, .line = 1, .delimiter = ','};
    file->state = calloc(1, file->format->size);
    return file->state ? file->format->open(file, layout, several, first)
                       : refuse(file->host, "%s: there is not enough memory to open it", path);
}

void table_file_close(struct table_file *file) {
    if (file->state)
        file->format->close(file);
    free(file->state);
    file->state = NULL;
}

void table_file_report_totals(const struct table_file *file, uint64_t line) {
    log_warning(file->host,
                "%s:%" PRIu64 ": the last row seems to hold totals, and was read as data; remove it if so",
                file->heading.path, line);
}
