/* The list of tests. */
#include "tests/unit/config/suite.h"

CU_TestInfo unit_tests[] = {
    UNIT_TEST(scalars_resolve),
    UNIT_TEST(anchors_and_merges),
    UNIT_TEST(bad_yaml_is_located),
    UNIT_TEST(encodings),
    UNIT_TEST(depth_is_limited),
    UNIT_TEST(expansion_is_limited),
    UNIT_TEST(large_files),
    UNIT_TEST(paths_start_from_their_source),
    UNIT_TEST(defaults_fill_in),
    UNIT_TEST(unknown_keys_get_suggestions),
    UNIT_TEST(wrong_values_are_explained),
    UNIT_TEST(lists_and_pairs),
    UNIT_TEST(variants),
    UNIT_TEST(plugins),
    UNIT_TEST(faulty_tables),
    UNIT_TEST(assignments),
    UNIT_TEST(assigned_text_is_taken_as_typed),
    UNIT_TEST(finding),
    UNIT_TEST(numbers_are_written_short),
    UNIT_TEST(text_is_quoted_where_needed),
    UNIT_TEST(blocks_and_flow),
    UNIT_TEST(tables_are_described),
    UNIT_TEST(mutated_configs_round_trip),
    CU_TEST_INFO_NULL,
};
