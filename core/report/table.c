/* Writes tables as HTML, aligned text or CSV. */
#include "core/report/table.h"

#include "core/base/csv.h"
#include "core/report/text.h"

struct table_cell *table_text(struct table *table, const char *title, const char *text) {
    table->cells =
        arena_grow(table->arena, table->cells, &table->capacity, table->count + 1, sizeof(struct table_cell));
    table->cells[table->count] = (struct table_cell){.title = title, .text = text};
    return &table->cells[table->count++];
}

void table_number(struct table *table, const char *title, const char *text) {
    table_text(table, title, text)->is_number = true;
}

void table_end_row(struct table *table) {
    if (table->rows++ == 0)
        table->columns = table->count;
}

/* Line 0 is the header. */
static struct table_cell cell_at(const struct table *table, size_t line, size_t column) {
    if (line > 0)
        return table->cells[(line - 1) * table->columns + column];
    return (struct table_cell){.text = table->cells[column].title,
                               .is_number = table->cells[column].is_number};
}

/* Returns each column's width in characters, or 0 for a column with no values. */
static size_t *measure_columns(const struct table *table) {
    size_t *widths = arena_alloc(table->arena, table->columns, sizeof *widths);
    for (size_t column = 0; column < table->columns; column++) {
        size_t values = 0;
        for (size_t line = 0; line <= table->rows; line++) {
            const char *text = cell_at(table, line, column).text;
            const size_t width = text ? terminal_text(NULL, text) : 0;
            widths[column] = width > widths[column] ? width : widths[column];
            values += line > 0 && text;
        }
        if (values == 0)
            widths[column] = 0;
    }
    return widths;
}

static void write_html_cell(FILE *stream, const char *tag, struct table_cell cell) {
    fprintf(stream, "<%s%s>", tag, cell.is_number ? "" : " class=t");
    if (cell.link)
        fprintf(stream, "<a href=\"%s\">", cell.link);
    markup_text(stream, cell.text ? cell.text : cell.is_number ? "–" : "", LABEL_BYTES);
    if (cell.link)
        fputs("</a>", stream);
}

void table_write_html(FILE *stream, const struct table *table) {
    const size_t *widths = measure_columns(table);
    fputs("<div class=scroll><table>", stream);
    for (size_t line = 0; line <= table->rows; line++) {
        fputs("\n<tr>", stream);
        for (size_t column = 0; column < table->columns; column++)
            if (widths[column])
                write_html_cell(stream, line ? "td" : "th", cell_at(table, line, column));
    }
    fputs("</table></div>\n", stream);
}

void table_write_text(FILE *stream, const struct table *table) {
    const size_t *widths = measure_columns(table);
    for (size_t line = 0; line <= table->rows; line++) {
        size_t spaces = 0; /* spaces are held back until more text follows, so that no line ends in them */
        for (size_t column = 0; column < table->columns; column++) {
            if (widths[column] == 0)
                continue;
            const struct table_cell cell = cell_at(table, line, column);
            const char *text = cell.text ? cell.text : cell.is_number ? "-" : "";
            const size_t padding = widths[column] - terminal_text(NULL, text);
            if (*text) {
                fprintf(stream, "%*s", (int)(spaces + (cell.is_number ? padding : 0)), "");
                terminal_text(stream, text);
                spaces = 0;
            }
            spaces += 2 + (cell.is_number && *text ? 0 : padding);
        }
        fputc('\n', stream);
    }
}

void table_write_csv(FILE *stream, const struct table *table) {
    for (size_t line = 0; line <= table->rows; line++)
        for (size_t column = 0; column < table->columns; column++) {
            const char *text = cell_at(table, line, column).text;
            if (text)
                csv_write_text(stream, text);
            fputc(column + 1 < table->columns ? ',' : '\n', stream);
        }
}
