/* Runs the tests of one CUnit program. */
#include "tests/unit/unit.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    (void)argc;
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    setenv("OMP_NUM_THREADS", "1", 1);
    CU_SuiteInfo suites[] = {{.pName = argv[0], .pTests = unit_tests}, CU_SUITE_INFO_NULL};
    if (CU_initialize_registry() != CUE_SUCCESS || CU_register_suites(suites) != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_basic_run_tests();
    const int failed = CU_get_number_of_failures() > 0 || CU_get_number_of_asserts() == 0;
    CU_cleanup_registry();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
