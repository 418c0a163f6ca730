/* Table-driven tests of a dataset: each example has files, options, and the expected result. */
#ifndef TESTS_UNIT_DATASETS_EXAMPLE_H
#define TESTS_UNIT_DATASETS_EXAMPLE_H

#include "tests/unit/datasets/harness.h"
#include "tests/unit/unit.h"

/* Fields that are NULL are not written, or not checked. */
struct example {
    const char *train;   /* written to the scratch file `train` */
    const char *options; /* after the common ones */
    const char *test;    /* written to `test`, and named in the options */
    const char *input;   /* written to `input`, and predicted */
    bool targets;        /* whether prediction asks for targets */

    const char *first; /* a file that the first weights were trained on, with the common options */
    uint32_t revision; /* that began the run, if not the present one */

    const char *rows; /* of the input, else of the test file, else of training; as harness_rows writes them */
    const char *classes;
    const char *log;   /* a part of the log */
    const char *error; /* a part of the message; with none there must be no error */
};

void example_check(const char *dataset, const char *common_options, const struct example *expected);

#define CHECK_EXAMPLES(dataset, common_options, examples)                                                    \
    for (size_t index = 0; index < sizeof(examples) / sizeof *(examples); index++)                           \
    example_check(dataset, common_options, &(examples)[index])

/* Both print what they found if it is wrong. */
bool same_text(const char *found, const char *wanted);
bool holds_text(const char *found, const char *wanted);

#endif
