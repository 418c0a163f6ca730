/* Turns the options and the form of the data into JSON. */
#include "plugins/models/torch/settings.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "plugins/models/options.h"

const sspfw_option torch_options[] = {
    {"module", SSPFW_TEXT, .flags = SSPFW_REQUIRED | SSPFW_MAY_BE_PATH, .choices = ".py:",
     .help = "FILE.py:NAME or PACKAGE:NAME, a class or a function that returns an nn.Module"},
    {"args", SSPFW_ANY, .help = "its keyword arguments"},
    {"loss", SSPFW_TEXT, .flags = SSPFW_MAY_BE_PATH, .choices = ".py:",
     .help = "mse, cross_entropy, logistic, or the FILE.py:NAME or PACKAGE:NAME of a loss(output, target)"},
    {"python", SSPFW_TEXT, .flags = SSPFW_MAY_BE_PATH | SSPFW_MAY_CHANGE, .fallback = "python3",
     .help = "the interpreter, which must have PyTorch"},
    {"device", SSPFW_TEXT, .flags = SSPFW_LIST | SSPFW_MAY_CHANGE, .fallback = "cpu",
     .help = "cpu, cuda or cuda:N; the threads take those of a list in turn"},
    SIZE_OPTIONS,
    {0},
};

/* NULL for text that is not UTF-8, or a number that JSON lacks. */
static json_t *json_from_value(const sspfw_value *value) {
    switch (value->type) {
    case SSPFW_VALUE_BOOL:
        return json_boolean(value->integer);
    case SSPFW_VALUE_INT:
        return json_integer(value->integer);
    case SSPFW_VALUE_NUMBER:
        return json_real(value->number);
    case SSPFW_VALUE_TEXT:
        return json_string(value->text);
    case SSPFW_VALUE_NULL:
        return json_null();
    default:
        break;
    }
    json_t *items = value->type == SSPFW_VALUE_LIST ? json_array() : json_object();
    for (uint64_t i = 0; i < value->count; i++) {
        json_t *item = json_from_value(value->items[i]);
        if ((value->type == SSPFW_VALUE_LIST
                 ? json_array_append_new(items, item)
                 : json_object_set_new(items, value->items[i]->name, item)) != 0) {
            json_decref(items);
            return NULL;
        }
    }
    return items;
}

static json_t *describe_data(const sspfw_model_setup *setup) {
    const sspfw_data *data = setup->data;
    const bool has_classes = data->task == SSPFW_CLASSIFICATION;
    json_t *shape = json_array(), *output_shape = json_array(), *target_shape = json_array();
    for (uint32_t axis = 0; axis < (data->rank ? data->rank : 1); axis++)
        json_array_append_new(shape,
                              json_integer((json_int_t)(data->rank ? data->shape[axis] : data->features)));
    if (data->positions) {
        json_array_append_new(output_shape, json_integer((json_int_t)data->positions));
        json_array_append_new(target_shape, json_integer((json_int_t)data->positions));
    }
    json_array_append_new(
        output_shape, json_integer((json_int_t)(setup->outputs / (data->positions ? data->positions : 1))));
    if (!has_classes)
        json_array_append_new(target_shape, json_integer((json_int_t)data->outputs));
    return json_pack("{sosososbsb}", "shape", shape, "output_shape", output_shape, "target_shape",
                     target_shape, "tokens", data->vocabulary > 0, "classes", has_classes);
}

static int32_t choose_loss(const sspfw_host *host, sspfw_model_setup *setup) {
    static const char *const names[] = {"mse", "cross_entropy", "logistic"};
    const sspfw_value *loss = sspfw_get(host, "loss");
    setup->uses_host_loss = !loss->text || !strchr(loss->text, ':');
    if (!loss->text || !setup->uses_host_loss)
        return SSPFW_OK;
    for (uint32_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(loss->text, names[i]) == 0)
            return loss_set(host, setup, SSPFW_LOSS_MSE + i);
    return host->fail_at(
        host, loss, "`loss` must be mse, cross_entropy, logistic, FILE.py:NAME or PACKAGE:NAME, not `%s`",
        loss->text);
}

json_t *settings_create(const sspfw_host *host, sspfw_model_setup *setup) {
    const sspfw_value *args = sspfw_get(host, "args"), *devices = sspfw_get(host, "device");
    if (choose_loss(host, setup) != SSPFW_OK)
        return NULL;
    if (devices->count == 0) {
        host->fail_at(host, devices, "`device` is empty; give at least one, such as `cpu`");
        return NULL;
    }
    json_t *arguments = args->type == SSPFW_VALUE_NULL      ? json_object()
                        : args->type == SSPFW_VALUE_SECTION ? json_from_value(args)
                                                            : NULL;
    if (!arguments) {
        host->fail_at(host, args,
                      "`args` must map names to values, as in {width: 64}, and its numbers must be finite");
        return NULL;
    }
    json_t *settings =
        json_pack("{sososososososo}", "module", json_from_value(sspfw_get(host, "module")), "args", arguments,
                  "loss", setup->uses_host_loss ? json_null() : json_from_value(sspfw_get(host, "loss")),
                  "python", json_from_value(sspfw_get(host, "python")), "devices", json_from_value(devices),
                  "seed", json_sprintf("%" PRIu64, host->seed), "data", describe_data(setup));
    if (!settings)
        host->fail_at(host, NULL,
                      "model `torch` needs the paths in its options to be UTF-8; rename the file or folder");
    return settings;
}
