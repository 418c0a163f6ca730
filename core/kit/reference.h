/* The option tables, written out for editors and for people. */
#pragma once

#include "core/loader/loader.h"

/* A JSON Schema, of draft 7, for configs with the keys of `table` and the plugins in the list `plugins`. */
void reference_write_schema(FILE *stream, const sspfw_option *table, const struct plugin *plugins);

/* The same options as a page of Markdown. A plugin is called by its file's name. */
void reference_write_markdown(FILE *stream, const sspfw_option *table, const struct plugin *plugins);
