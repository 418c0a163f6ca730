/* The tests of core/config, and the assertions that they share. */
#ifndef TESTS_UNIT_CONFIG_SUITE_H
#define TESTS_UNIT_CONFIG_SUITE_H

#include "tests/unit/config/fixture.h"
#include "tests/unit/unit.h"

/* Read from `text` as the file c.yaml, changed by `assignment` unless that is NULL, and checked against
 * rich_table. */
const sspfw_value *checked(struct arena *arena, const char *text, const char *assignment,
                           struct error *error);

void expect_text(const char *found, const char *wanted);

/* That the value at `key` is `wanted` when written on one line. */
void expect_assigned(const char *text, const char *assignment, const char *key, const char *wanted);
void expect_value(const char *text, const char *key, const char *wanted);

/* That the error is bad input, and its message has `fragment` in it. */
void expect_failure(const struct error *error, const char *fragment);
void expect_refused_assignment(const char *text, const char *assignment, const char *fragment);
void expect_refused(const char *text, const char *fragment);

void scalars_resolve(void);
void anchors_and_merges(void);
void bad_yaml_is_located(void);
void encodings(void);
void depth_is_limited(void);
void expansion_is_limited(void);
void large_files(void);
void paths_start_from_their_source(void);

void defaults_fill_in(void);
void unknown_keys_get_suggestions(void);
void wrong_values_are_explained(void);
void lists_and_pairs(void);
void variants(void);
void plugins(void);
void faulty_tables(void);
void assignments(void);
void assigned_text_is_taken_as_typed(void);
void finding(void);

void numbers_are_written_short(void);
void text_is_quoted_where_needed(void);
void bytes_that_are_not_utf8_read_back(void);
void blocks_and_flow(void);
void tables_are_described(void);
void mutated_configs_round_trip(void);

#endif
