/* Copies a page's charts, with their titles and legends, to SVG files. */
#include "core/report/plots.h"

#include "core/base/log.h"
#include "core/report/chart.h"
#include "core/report/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In pixels. */
enum {
    WIDTH = CANVAS_WIDTH / LINE_UNITS_PER_PIXEL, /* so that a canvas of curves is scaled alike both ways */
    RIGHT_MARGIN = 12,
    LEGEND_ROW = 20,
    SAMPLE_WIDTH = 40,
    CHARACTER_WIDTH = 8 /* a generous mean */
};

enum {
    STEM_BYTES = 100
};

/* Lower-case letters and digits, with a hyphen for whatever is between them. */
static const char *file_stem(struct arena *arena, const char *text) {
    char *stem = arena_alloc(arena, STEM_BYTES + 1, 1);
    size_t length = 0;
    for (; *text && length < STEM_BYTES; text++)
        if (isalnum((unsigned char)*text))
            stem[length++] = (char)tolower((unsigned char)*text);
        else if (length > 0 && stem[length - 1] != '-')
            stem[length++] = '-';
    if (length > 0 && stem[length - 1] == '-')
        stem[length - 1] = '\0';
    return stem;
}

static bool is_listed(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

static const char *unused_name(struct arena *arena, const struct plot *plot, const char *const *names,
                               size_t count) {
    const char *stem =
        file_stem(arena, arena_printf(arena, "%s %s", plot->name, plot->subject ? plot->subject : ""));
    const char *name = arena_printf(arena, "%s.svg", stem);
    for (unsigned number = 2; is_listed(names, count, name); number++)
        name = arena_printf(arena, "%s-%u.svg", stem, number);
    return name;
}

/* Lays the entries out in rows, and returns their height. With a NULL `stream` it only measures. */
static int write_legend(FILE *stream, const struct plot *plot) {
    int x = 0, y = 0;
    for (const struct legend_item *item = plot->legend; item; item = item->next) {
        const int width = SAMPLE_WIDTH + CHARACTER_WIDTH * ((int)terminal_text(NULL, item->label) + 1);
        if (x > 0 && x + width > plot->left_margin + WIDTH) {
            x = 0;
            y += LEGEND_ROW;
        }
        if (stream) {
            fprintf(stream, "<g transform=\"translate(%d %d)\">%s<text class=\"name\" x=\"%d\" y=\"11\">", x,
                    y, item->sample, SAMPLE_WIDTH);
            markup_text(stream, item->label, LABEL_BYTES);
            fputs("</text></g>\n", stream);
        }
        x += width;
    }
    return plot->legend ? y + LEGEND_ROW : 0;
}

static bool write_plot(const struct page *page, const struct plot *plot, const char *path,
                       struct error *error) {
    struct page file = {.error = error, .holds_lock = page->holds_lock};
    const int top = write_legend(NULL, plot) + 12;
    const char *subtitle =
        plot->subject ? arena_printf(&file.arena, "%s: %s", page->title, plot->subject) : page->title;
    if (svg_open(&file, path, plot->title, subtitle, plot->left_margin + WIDTH + RIGHT_MARGIN,
                 top + plot->height)) {
        svg_define_series(&file, LINE_UNITS_PER_PIXEL);
        write_legend(file.stream, plot);
        fprintf(file.stream,
                "<svg class=\"plot\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" overflow=\"visible\">",
                plot->left_margin, top, WIDTH, plot->height);
        fwrite(page->bytes + plot->start, 1, (size_t)(plot->end - plot->start), file.stream);
        fprintf(file.stream, "</svg>\n<!-- %s -->", strrchr(path, '/') + 1);
    }
    return svg_close(&file);
}

/* A plot ends with a comment that has its file's name, so a copy that the user has made is not taken for one.
 */
static bool is_plot(const char *path, const char *name) {
    struct arena scratch = {0};
    struct stat status;
    const char *text = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
                           ? file_read(&scratch, path, 1 << 20, NULL, &(struct error){0})
                           : NULL;
    const bool found = text && strstr(text, arena_printf(&scratch, "\n<!-- %s --></svg></svg>\n", name));
    arena_free(&scratch);
    return found;
}

static void remove_earlier_plots(struct arena *arena, const char *folder, const char *const *names,
                                 size_t count) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        const char *path = arena_printf(arena, "%s/%s", folder, entry->d_name);
        if (!is_listed(names, count, entry->d_name) && is_plot(path, entry->d_name))
            unlink(path);
    }
    closedir(listing);
}

static void save_plots(struct page *page) {
    struct arena *arena = &page->arena;
    const char *folder =
        arena_printf(arena, "%s/%s-plots", path_parent(arena, page->path), path_stem(arena, page->path));
    if (page->plot_count > 0 && mkdir(folder, 0777) != 0 && errno != EEXIST) {
        log_warning("the plots are not saved as SVG files: cannot make the folder %s: %s", folder,
                    strerror(errno));
        return;
    }
    const char **names = arena_alloc(arena, page->plot_count, sizeof *names);
    struct error error = {0};
    size_t unsaved = 0;
    for (size_t i = 0; i < page->plot_count; i++) {
        struct error problem = {0};
        names[i] = unused_name(arena, &page->plots[i], names, i);
        unsaved +=
            !write_plot(page, &page->plots[i], arena_printf(arena, "%s/%s", folder, names[i]), &problem);
        error_propagate(&error, &problem);
    }
    if (unsaved > 0)
        log_warning("%s not saved: %s", text_amount(arena, (double)unsaved, "plot"), error.message);
    remove_earlier_plots(arena, folder, names, page->plot_count);
}

bool page_close(struct page *page) {
    const bool written = page_save(page);
    if (written && !page->is_interim)
        save_plots(page);
    page_free(page);
    return written;
}
