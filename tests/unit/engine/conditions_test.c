/* The simulated workers' conditions: churn against the theory of a two-state Markov chain, and the file. */
#include "tests/unit/engine/conditions_harness.h"
#include "tests/unit/unit.h"

#include <math.h>

enum {
    POPULATION = 10000000,
    SAMPLES = 40000
};

static struct arena arena;

static const struct conditions *with_options(const char *options, uint64_t seed) {
    struct error error = {0};
    const struct conditions *conditions = conditions_from(&arena, options, seed, POPULATION, &error);
    CU_ASSERT_STRING_EQUAL_FATAL(error.message, "");
    return conditions;
}

static const struct conditions *with_churn(double online, double offline, uint64_t seed) {
    return with_options(arena_printf(&arena, "churn: {online: %.17g, offline: %.17g}", online, offline),
                        seed);
}

static const struct conditions *with_file(const char *text) {
    scratch_text("c.csv", text);
    return with_options("latency: 0.25, conditions: c.csv", 0);
}

/* Whether `count` is within 4.5 standard deviations of the mean of a binomial distribution. */
static bool is_binomial(double count, double trials, double chance) {
    return fabs(count - trials * chance) <= 4.5 * sqrt(trials * chance * (1 - chance));
}

static double next_flip(const struct conditions *conditions, uint32_t worker, double time) {
    return conditions_online(conditions, worker, time) ? conditions_next_offline(conditions, worker, time)
                                                       : conditions_next_online(conditions, worker, time);
}

static const double means[][2] = {{3, 7}, {1, 1}, {1e4, 1}, {0.01, 100}, {1e-6, 1e-2}};

/* A chain that is online now is online t later with the chance p + (1 - p) exp(-t (1/online + 1/offline)). */
static void churn_is_stationary_and_forgets_at_its_rate(void) {
    const struct conditions *conditions = with_churn(3, 7, 1), *reseeded = with_churn(3, 7, 2);
    static const double times[] = {0, 0.3, 4, 1e8};
    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        double online = 0, also_later = 0, also_neighbour = 0, also_reseeded = 0;
        for (uint32_t worker = POPULATION - 2 * SAMPLES; worker < POPULATION; worker += 2) {
            if (!conditions_online(conditions, worker, times[i]))
                continue;
            online++;
            also_later += conditions_online(conditions, worker, times[i] + 2);
            also_neighbour += conditions_online(conditions, worker + 1, times[i]);
            also_reseeded += conditions_online(reseeded, worker, times[i]);
        }
        CU_ASSERT(is_binomial(online, SAMPLES, 0.3));
        CU_ASSERT(is_binomial(also_later, online, 0.3 + 0.7 * exp(-2 * (1.0 / 3 + 1.0 / 7))));
        CU_ASSERT(is_binomial(also_neighbour, online, 0.3));
        CU_ASSERT(is_binomial(also_reseeded, online, 0.3));
    }
}

static void a_rare_state_has_its_share_at_the_start(void) {
    const struct conditions *conditions = with_churn(1e4, 1, 0);
    double offline = 0;
    for (uint32_t worker = 0; worker < 2000000; worker++)
        offline += !conditions_online(conditions, worker, 0);
    CU_ASSERT(is_binomial(offline, 2000000, 1 / 10001.0));
}

/* An exponential spell is longer than k times its mean with the chance exp(-k). */
static void spells_are_exponential_and_end_exactly(void) {
    static const double multiples[] = {0.01, 0.5, 1, 2, 5};
    for (size_t i = 0; i < sizeof means / sizeof *means; i++) {
        const struct conditions *conditions = with_churn(means[i][0], means[i][1], i);
        double longer[2][sizeof multiples / sizeof *multiples] = {0};
        double start = conditions_next_online(conditions, 7, 0);
        bool exact = true;
        for (uint32_t spell = 0; spell < 2 * SAMPLES; spell++) {
            const bool online = spell % 2 == 0;
            const double end = next_flip(conditions, 7, start), last = nextafter(end, 0);
            exact &= conditions_online(conditions, 7, last) == online &&
                     conditions_online(conditions, 7, end) != online &&
                     next_flip(conditions, 7, fmin((start + end) / 2, last)) == end;
            for (size_t k = 0; k < sizeof multiples / sizeof *multiples; k++)
                longer[!online][k] += end - start > multiples[k] * means[i][!online];
            start = end;
        }
        CU_ASSERT(exact);
        for (size_t k = 0; k < sizeof multiples / sizeof *multiples; k++)
            CU_ASSERT(is_binomial(longer[0][k], SAMPLES, exp(-multiples[k])) &&
                      is_binomial(longer[1][k], SAMPLES, exp(-multiples[k])));
    }
}

/* Just before 1e9, only eight doubles lie in a mean spell, so arrivals and departures often coincide. */
static void churn_agrees_with_itself_where_time_is_coarse(void) {
    const struct conditions *conditions = with_churn(1e-6, 1e-6, 0);
    for (uint32_t worker = 0; worker < 1000; worker++) {
        const double time = 1e9 - 1e-3;
        CU_ASSERT(conditions_online(conditions, worker, conditions_next_online(conditions, worker, time)));
        CU_ASSERT(!conditions_online(conditions, worker, conditions_next_offline(conditions, worker, time)));
    }
    CU_ASSERT(conditions_next_online(conditions, 0, 1e300) == 1e300);
    CU_ASSERT(isinf(conditions_next_offline(conditions, 0, 1e300)));
}

static bool has(const struct conditions *conditions, uint32_t worker, double time, double slowdown, double up,
                double down, double latency) {
    const struct worker_conditions at = conditions_at(conditions, worker, time);
    return at.slowdown == slowdown && at.up == up && at.down == down && at.latency == latency;
}

static void a_row_holds_from_its_time_on(void) {
    CU_ASSERT_PTR_NULL(with_options("latency: 1", 0));
    const struct conditions *conditions = with_file("worker,online,time,slowdown,up,down,latency\n"
                                                    "9999999,1,30,,inf,,\n"
                                                    "2,0,5,,,,\n"
                                                    "9999999,0,10,,,50,\n"
                                                    "9999999,,20,3,,,\n"
                                                    "9999999,0,10,,,,0\n"
                                                    "9999999,,4,2,100,,\n");
    const uint32_t last = POPULATION - 1;
    CU_ASSERT(has(conditions, last, 3.9, 1, INFINITY, INFINITY, 0.25));
    CU_ASSERT(has(conditions, last, 4, 2, 100, INFINITY, 0.25));
    CU_ASSERT(has(conditions, last, 25, 3, 100, 50, 0));
    CU_ASSERT(has(conditions, last, 1e12, 3, INFINITY, 50, 0));
    CU_ASSERT(has(conditions, 3, 25, 1, INFINITY, INFINITY, 0.25));
    CU_ASSERT(conditions_next_offline(conditions, last, 0) == 10 && !conditions_online(conditions, last, 10));
    CU_ASSERT(conditions_next_offline(conditions, last, 11) == 11);
    CU_ASSERT(conditions_next_online(conditions, last, 10) == 30 && conditions_online(conditions, last, 30));
    CU_ASSERT(isinf(conditions_next_offline(conditions, last, 30)));
    CU_ASSERT(isinf(conditions_next_online(conditions, 2, 5)));
    CU_ASSERT(isinf(conditions_next_offline(conditions, 1, 0)) && conditions_online(conditions, 3, 6));
}

static void a_worker_is_online_when_the_file_and_the_churn_agree(void) {
    const char *text = "time,worker,online\n";
    for (int second = 0; second < 200; second++)
        text = arena_printf(&arena, "%s%d,0,%d\n", text, second, second % 2 == 0);
    const struct conditions *file = with_file(text), *churn = with_churn(2, 3, 0);
    const struct conditions *both = with_options("conditions: c.csv, churn: {online: 2, offline: 3}", 0);
    double flip = next_flip(both, 0, 0);
    bool online = conditions_online(both, 0, 0), agree = true;
    for (int tick = 0; tick < 21000; tick++) {
        const double time = tick / 100.0;
        while (flip <= time) {
            online = !online;
            flip = next_flip(both, 0, flip);
        }
        agree &= online == (conditions_online(file, 0, time) && conditions_online(churn, 0, time));
    }
    CU_ASSERT(agree && isinf(flip));
}

static void a_file_reads_as_people_save_it(void) {
    static const char *const forms[] = {
        "\xef\xbb\xbftime,worker,slowdown,online\r\n1.5,3,2.5,0",
        "Devices\r\rTime\tWorker\tSlowdown\tOnline\t\r1.5\t3\t2.5\tFALSE\t\r\t\t\t\t\r",
        "time,device,worker,slowdown,online,remarks\n1.5,\"old, cracked\",3,2.5,0,\n",
        "name,site,time,worker,slowdown,online\nphone,home,1.5,3,2.5,0\n",
        "sep=;\ntime;worker;slowdown;online\n1,5;3;2,50;0\n",
        "\"\",\"time\",\"worker\",\"up\",\"slowdown\",\"online\"\n\"1\",1.5,3,NA,2.5,0\n",
        "# time,worker,slowdown,up,online\n1.500e+00,3.000e+00,2.500e+00,nan,0.000e+00\n# end\n",
        "time | worker | slowdown | online\n 1.5 |  3\xc2\xa0| 2.5 | 0 \n\n"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        const struct conditions *conditions = with_file(forms[i]);
        CU_ASSERT(conditions_next_offline(conditions, 3, 0) == 1.5);
        CU_ASSERT(has(conditions, 3, 1.5, 2.5, INFINITY, INFINITY, 0.25));
    }
}

static void a_bad_row_is_an_error_with_its_line(void) {
    static const char *const cases[][2] = {
        {"", "c.csv:1: the rows need a header"},
        {"\n0,1,2\ntime,worker,up\n", "c.csv:2: the rows need a header"},
        {"time,worker,slowdwn\n", "c.csv:1: there is no column `slowdwn`; did you mean `slowdown`?"},
        {"time,worker,up,up\n", "c.csv:1: the header has `up` twice"},
        {"time,up\n", "c.csv:1: the header lacks `worker`"},
        {"time,worker,up\r\n\r\n0,4,1\r\n", "c.csv:3: there is no worker 4"},
        {"time,worker,up\n0,0.5,1\n", "c.csv:2: `worker` is `0.5`"},
        {"time,worker,up\n,1,1\n", "c.csv:2: `time` is missing"},
        {"time,worker,up\n-1,1,1\n", "c.csv:2: `time` is `-1`"},
        {"time,worker,up\n0,1,0\n", "c.csv:2: `up` is `0`, and must be at least 1"},
        {"time,worker,up\n0,1,5 MB\n", "c.csv:2: `up` is `5 MB`, and must be a plain number"},
        {"time,worker,online\n0,1,2\n", "c.csv:2: `online` is `2`"},
        {"time,worker,up\n0,1\n", "c.csv:2: the header has 3 cells, and this row has 2"},
        {"time,worker,up,\n0,1,1,000\n", "c.csv:2: the header has 3 cells, and this row has 4"},
        {"time,worker,up\n0,1,\"1,000\"\n", "c.csv:2: `up` is `1,000`, where a comma could group"},
        {"time;worker;up\n0,5;1;9\n1;1;1.000\n", "c.csv:3: line 2 has a number with a comma"},
        {"time,worker,up\n0,1,5\n0,2,5\n0,1,6\n", "c.csv:4: line 2 gives worker 1 another `up`"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct error error = {0};
        scratch_text("c.csv", cases[i][0]);
        CU_ASSERT_PTR_NULL(conditions_from(&arena, "conditions: c.csv", 0, 4, &error));
        if (error.status != STATUS_BAD_INPUT || !strstr(error.message, cases[i][1])) {
            printf("wanted %s\ngot %s\n", cases[i][1], error.message);
            CU_FAIL("another message");
        }
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(churn_is_stationary_and_forgets_at_its_rate),
                            UNIT_TEST(a_rare_state_has_its_share_at_the_start),
                            UNIT_TEST(spells_are_exponential_and_end_exactly),
                            UNIT_TEST(churn_agrees_with_itself_where_time_is_coarse),
                            UNIT_TEST(a_row_holds_from_its_time_on),
                            UNIT_TEST(a_worker_is_online_when_the_file_and_the_churn_agree),
                            UNIT_TEST(a_file_reads_as_people_save_it),
                            UNIT_TEST(a_bad_row_is_an_error_with_its_line),
                            CU_TEST_INFO_NULL};
