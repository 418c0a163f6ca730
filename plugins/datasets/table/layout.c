/* The places of a layout's inputs in a row. */
#include "plugins/datasets/table/layout.h"

#include <stdio.h>
#include <string.h>

/* Places the next input, and returns the number of features so far. */
static uint64_t place_input(struct layout *layout, struct column *column, uint64_t features) {
    column->entry = layout->inputs++;
    column->first_feature = (uint32_t)features;
    layout->text_inputs += column->role == ROLE_TEXT;
    return features + (column->role == ROLE_TEXT ? column->slots : 1);
}

/* Dense rows keep the order of the columns. In sparse rows the numbers come last. */
bool layout_place_inputs(struct layout *layout) {
    sspfw_data *data = &layout->data;
    data->features = layout->inputs = layout->text_inputs = 0;
    for (struct column *column = layout->columns; column < layout->columns + layout->width; column++)
        if (column->role == ROLE_TEXT || (column->role == ROLE_NUMBER && !data->sparse))
            data->features = place_input(layout, column, data->features);
    for (struct column *column = layout->columns; column < layout->columns + layout->width; column++)
        if (column->role == ROLE_NUMBER && data->sparse)
            data->features = place_input(layout, column, data->features);
    data->categorical_fields = data->sparse ? layout->text_inputs : 0;
    data->numeric_fields = data->sparse ? layout->inputs - layout->text_inputs : 0;
    layout->row_size = packed_row_size(layout);
    return data->features < NO_WORD ||
           refuse(layout->host,
                  "the columns come to %" PRIu64 " features, and the limit is %u; lower `max_categories`",
                  data->features, NO_WORD - 1);
}

static void expand_inputs(const struct layout *layout, const union packed_cell *inputs, float *x) {
    if (layout->text_inputs == 0) {
        memcpy(x, inputs, layout->inputs * sizeof *x);
        return;
    }
    memset(x, 0, layout->data.features * sizeof *x);
    for (const struct column *column = layout->columns; column < layout->columns + layout->width; column++)
        if (column->role == ROLE_NUMBER)
            x[column->first_feature] = inputs[column->entry].number;
        else if (column->role == ROLE_TEXT && inputs[column->entry].feature != NO_WORD)
            x[inputs[column->entry].feature] = 1;
}

void layout_unpack(const struct layout *layout, const union packed_cell *packed, sspfw_batch *batch,
                   uint64_t row) {
    const union packed_cell *inputs = packed + packed_inputs_start(layout);
    batch->y[row] = packed[PACKED_TARGET].number;
    if (layout->data.weighted)
        batch->weights[row] = packed[PACKED_WEIGHT].number;
    if (!layout->data.sparse) {
        expand_inputs(layout, inputs, batch->x + row * layout->data.features);
        return;
    }
    batch->columns[row] = &inputs->feature;
    batch->values[row] = &inputs[layout->inputs].number;
    batch->lengths[row] = layout->inputs;
}

char layout_mark_for(const struct layout *layout, char delimiter) {
    return (char)(delimiter == layout->delimiter || delimiter == NO_DELIMITER ? layout->mark : 0);
}

struct phrase column_label(const struct layout *layout, uint32_t index) {
    struct phrase label;
    if (*layout->columns[index].name)
        snprintf(label.text, sizeof label.text, "column `%.64s`",
                 excerpt_of(layout->columns[index].name).text);
    else
        snprintf(label.text, sizeof label.text, "column %u", index + 1);
    return label;
}

void layout_free(struct layout *layout) {
    for (uint32_t index = 0; index < layout->width; index++)
        vocabulary_free(&layout->columns[index].categories);
    vocabulary_free(&layout->missing.words);
    labels_free(&layout->labels);
    json_decref(layout->schema);
}
