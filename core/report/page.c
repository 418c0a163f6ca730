/* Writes the frame and the style sheet of an HTML page or an SVG file. */
#include "core/report/page.h"

#include "core/report/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    COLOURS = 7,
    SIDE_MARGIN = 28, /* the margins of an SVG file are in pixels */
    TOP_MARGIN = 68,
    BOTTOM_MARGIN = 56
};

struct theme {
    const char *background, *panel, *foreground, *muted, *border;
    const char *series[COLOURS];
};

/* Series take Okabe and Ito's colours for the colour-blind, less the yellow, which is lost on white. */
static const struct theme light = {
    "#fff",    "#f4f6f8", "#1c2128",
    "#59636e", "#dde2e7", {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#30363d"}};
static const struct theme dark = {
    "#11151b", "#1b212a", "#e6ebf0",
    "#9aa5b1", "#303842", {"#4a9be0", "#f27a2b", "#1fbf92", "#dc90bb", "#f0cf42", "#a5dcf7", "#d8dee4"}};

/* The pixels of a dash and of a gap, for the series after the first COLOURS. */
static const int dashes[][2] = {{7, 4}, {2, 3}};

/* A file is recognised as an earlier page by how it starts, so these must not change. */
static const char html_start[] =
    "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
    "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
    "<meta name=color-scheme content=\"light dark\">\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none';style-src 'unsafe-inline'\">\n";
static const char svg_start[] = "<svg xmlns=\"http://www.w3.org/2000/svg\" width=";

static const char markers[] = "<defs><circle id=\"m0\" r=\"3.4\"/><path id=\"m1\" d=\"M-3-3h6v6h-6z\"/>"
                              "<path id=\"m2\" d=\"M0-4.4l4.2 7.4h-8.4z\"/>"
                              "<path id=\"m3\" d=\"M0-4.5L4.5 0 0 4.5-4.5 0z\"/>"
                              "<path id=\"m4\" d=\"M0 4.4l4.2-7.4h-8.4z\"/>"
                              "<path id=\"m5\" d=\"M-1.4-4.4h2.8v3h3v2.8h-3v3h-2.8v-3h-3v-2.8h3z\"/>"
                              "<path id=\"end\" d=\"M-4.5-4.5l9 9m0-9l-9 9\" stroke=\"currentColor\" "
                              "stroke-width=\"2.5\"/></defs>";

static const char drawing_rules[] =
    "text{font:12px system-ui,'Segoe UI',Helvetica,Arial,sans-serif}"
    ".mid{text-anchor:middle}.end{text-anchor:end}.name{font-size:13px}.title{font-size:16px;font-weight:600}"
    "use,.bar{fill:currentColor}.pale{opacity:.6}.partial{opacity:.22}.band{fill:currentColor;opacity:.18}"
    ".cell{font-size:11px;text-anchor:middle}"
    ".line,.guide,.wasted{stroke:currentColor;vector-effect:non-scaling-stroke}.line,.guide{fill:none}"
    ".line{stroke-width:1.7;stroke-linejoin:round}.guide{stroke-dasharray:4 3}.wasted{stroke-width:1.5}"
    ".whisker{stroke:currentColor;stroke-width:1.5}.lane{stroke:currentColor}\n";

static const char page_rules[] =
    "body{font:15px/1.45 system-ui,'Segoe UI',Helvetica,Arial,sans-serif;max-width:1180px;margin:0 auto;"
    "padding:24px 18px 48px;overflow-wrap:anywhere}"
    "h1{font-size:26px;margin:0 0 2px}h2{font-size:19px;margin:36px 0 10px;padding-bottom:5px;"
    "border-bottom:1px solid}h3{font-size:15px;margin:22px 0 4px}p{margin:6px 0}.note{font-size:13px}"
    ".alert{border-left:4px solid;padding:8px 12px;margin:14px 0}"
    "dl{display:grid;grid-template-columns:repeat(auto-fit,minmax(128px,1fr));gap:8px;margin:18px 0}"
    "dl div{padding:9px 12px;border-radius:6px}dt{font-size:12px}dd{margin:0;font-size:20px;font-weight:600}"
    ".pair{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(100%,400px),1fr));gap:0 28px}"
    ".pair>*{min-width:0}"
    "figure{margin:0;padding:14px 18px 48px 64px;break-inside:avoid}figure.wide{padding-left:12px}"
    "figure>svg{display:block;width:100%;overflow:visible}"
    ".legend{display:flex;flex-wrap:wrap;gap:2px 18px;list-style:none;margin:8px 0;padding:0;font-size:13px}"
    ".legend svg{width:34px;height:12px;margin-right:6px;vertical-align:-1px}"
    ".scroll{overflow-x:auto;margin:10px 0}"
    "table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}"
    "th,td{padding:5px 8px;text-align:right;border-bottom:1px solid;overflow-wrap:normal}"
    "td{white-space:nowrap}th{font-weight:600;vertical-align:bottom}.t{text-align:left}"
    "pre{font-size:12.5px;padding:12px 14px;border-radius:6px;overflow-x:auto}"
    "summary{cursor:pointer;font-size:13px}\n";

static void write_colours(FILE *stream, const struct theme *theme) {
    fprintf(stream, "body{background:%s;color:%s}.paper,.wasted{fill:%s}", theme->background,
            theme->foreground, theme->background);
    fprintf(stream, "dl div,pre,.alert,tr:hover td{background:%s}", theme->panel);
    fprintf(stream, ".note,dt,th,summary,.faint{color:%s}text{fill:%s}", theme->muted, theme->muted);
    fprintf(stream, ".name,.title,.cell{fill:%s}.ink{color:%s}", theme->foreground, theme->foreground);
    fprintf(stream, "h2,th,td{border-color:%s}.grid{stroke:%s}", theme->border, theme->border);
    fprintf(stream, ".base{stroke:%s}a{color:%s}", theme->muted, theme->series[0]);
    fprintf(stream, ".alert{border-color:%s}", theme->series[1]);
    fprintf(stream, ".halo text{stroke:%s;stroke-width:4px;stroke-linejoin:round;paint-order:stroke}",
            theme->background);
    for (size_t i = 0; i < SERIES_STYLES; i++)
        fprintf(stream, ".s%zu{color:%s}", i, theme->series[i % COLOURS]);
}

/* Colours are written out for each theme, since many programs that show SVG know no CSS variables. */
static void write_drawing_style(FILE *stream) {
    write_colours(stream, &light);
    fputs("\n@media(prefers-color-scheme:dark){", stream);
    write_colours(stream, &dark);
    fprintf(stream, "}\n%s", drawing_rules);
}

static void write_dashes(FILE *stream, const char *within, int units) {
    for (size_t i = COLOURS; i < SERIES_STYLES; i++)
        fprintf(stream, "%s.s%zu .line{stroke-dasharray:%d %d}", within, i,
                units * dashes[i / COLOURS - 1][0], units * dashes[i / COLOURS - 1][1]);
}

static void write_series_style(FILE *stream) {
    write_dashes(stream, "", 1);
    /* Pointing at a legend's entry fades the other series. */
    for (size_t i = 0; i < SERIES_STYLES; i++)
        fprintf(stream, "section:has(li:hover .s%zu) .series:not(.s%zu){opacity:.1}", i, i);
}

static bool file_starts_with(const char *path, const char *start) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return false;
    while (*start && fgetc(stream) == *start)
        start++;
    fclose(stream);
    return !*start;
}

static bool open_file(struct page *page, const char *path, const char *start) {
    /* The page is renamed into place, which would replace a device or a link and not write through it. */
    struct stat status;
    const bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return refuse(page->error, "cannot write %s: it is there already, and is not a plain file", path);
    if (exists && status.st_size > 0 && !file_starts_with(path, start))
        return refuse(page->error,
                      "%s is there already, and is not a report by sspfw; move it, or choose another --out",
                      path);
    page->path = path;
    page->stream = open_memstream(&page->bytes, &page->size);
    if (!page->stream)
        memory_exhausted();
    fputs(start, page->stream);
    return true;
}

/* `sspfw report` may write a run's page while the run does, so the two have different temporary files. */
static bool save(const struct page *page) {
    struct output_file file;
    if (!(page->holds_lock ? output_open(&file, page->path, true, page->error)
                           : output_open_shared(&file, page->path, page->error)))
        return false;
    fputs(page->bytes, file.stream);
    return output_close(&file, page->error);
}

static bool end_file(struct page *page, const char *ending) {
    if (page->stream && (fputs(ending, page->stream) < 0 || fclose(page->stream) != 0))
        memory_exhausted();
    return page->error->status == STATUS_DONE && save(page);
}

void page_free(struct page *page) {
    free(page->bytes);
    arena_free(&page->arena);
}

bool page_open(struct page *page, const char *path, const char *title) {
    if (!open_file(page, path, html_start))
        return false;
    page->title = title;
    page_element(page, "title", title, LABEL_BYTES);
    fprintf(page->stream, "\n<style>%s", page_rules);
    write_drawing_style(page->stream);
    write_series_style(page->stream);
    fprintf(page->stream,
            "</style></head>\n<body><svg width=0 height=0 style=\"position:absolute\">%s</svg>\n", markers);
    page_element(page, "h1", title, LABEL_BYTES);
    return true;
}

bool page_save(struct page *page) {
    return end_file(page, "</body></html>\n");
}

bool svg_open(struct page *page, const char *path, const char *title, const char *subtitle, int width,
              int height) {
    if (!open_file(page, path, svg_start))
        return false;
    const int full_width = width + 2 * SIDE_MARGIN, full_height = TOP_MARGIN + height + BOTTOM_MARGIN;
    fprintf(page->stream, "\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n<style>", full_width, full_height,
            full_width, full_height);
    write_drawing_style(page->stream);
    fputs("</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\" rx=\"8\"/>\n", page->stream);
    page_element(page, arena_printf(&page->arena, "text class=\"title\" x=\"%d\" y=\"32\"", SIDE_MARGIN),
                 title, LABEL_BYTES);
    page_element(page, arena_printf(&page->arena, "text x=\"%d\" y=\"52\"", SIDE_MARGIN), subtitle,
                 MESSAGE_BYTES);
    fprintf(page->stream, "\n<svg x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" overflow=\"visible\">\n",
            SIDE_MARGIN, TOP_MARGIN, width, height);
    return true;
}

bool svg_close(struct page *page) {
    const bool written = end_file(page, "</svg></svg>\n");
    page_free(page);
    return written;
}

/* Programs that convert SVG to PDF often lack `vector-effect`, so a plot's strokes are scaled here. */
void svg_define_series(struct page *page, int units) {
    fprintf(page->stream, "%s<style>.plot .line{vector-effect:none;stroke-width:%g}", markers, 1.7 * units);
    write_dashes(page->stream, "", 1);
    write_dashes(page->stream, ".plot ", units);
    fputs("</style>\n", page->stream);
}

void page_element(struct page *page, const char *tag, const char *text, size_t limit) {
    fprintf(page->stream, "<%s>", tag);
    markup_text(page->stream, text, limit);
    fprintf(page->stream, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void page_tile(struct page *page, const char *title, const char *value) {
    if (!value)
        return;
    fputs("<div>", page->stream);
    page_element(page, "dt", title, LABEL_BYTES);
    page_element(page, "dd", value, LABEL_BYTES);
    fputs("</div>", page->stream);
}

void page_note(struct page *page, const char *format, ...) {
    char text[2 * MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    page_element(page, "p class=note", text, MESSAGE_BYTES);
    fputc('\n', page->stream);
}
