/* What a CUnit program supplies to main.c. It runs with SSPFW_PLUGIN_PATH set to the built plugins. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <CUnit/Basic.h>

/* Ends with CU_TEST_INFO_NULL. */
extern CU_TestInfo unit_tests[];

#define UNIT_TEST(function)                                                                                  \
    { #function, function }

#endif
