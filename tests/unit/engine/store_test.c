/* Digits against the C library's, and the two binary formats. */
#include "core/store/digits.h"
#include "core/store/events.h"
#include "core/store/safetensors.h"
#include "tests/unit/datasets/harness.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <math.h>
#include <sspfw/random.h>
#include <stdlib.h>
#include <string.h>

static void integers_are_as_printf_writes_them(void) {
    char ours[33], theirs[33];
    for (uint64_t power = 1, digits = 1; digits <= 20; power *= 10, digits++) {
        const uint64_t numbers[] = {power - 1, power, power + power / 7, UINT64_MAX};
        for (size_t i = 0; i < 4; i++) {
            *put_integer(ours, numbers[i]) = 0;
            snprintf(theirs, sizeof theirs, "%" PRIu64, numbers[i]);
            CU_ASSERT_STRING_EQUAL(ours, theirs);
        }
    }
}

static bool survives(float number) {
    char text[33], *end = NULL;
    *put_number(text, (double)number) = 0;
    return isfinite(number) ? strtof(text, &end) == number && !*end : !*text;
}

static void any_float_comes_back_from_its_digits(void) {
    uint64_t stream = 1, lost = 0;
    for (int i = 0; i < 200000; i++) {
        const uint32_t bits = (uint32_t)sspfw_random_bits(&stream);
        float number = 0;
        memcpy(&number, &bits, sizeof number);
        lost += !survives(number);
    }
    for (int exponent = -45; exponent <= 39; exponent++) {
        const float power = (float)pow(10, exponent);
        lost += !survives(power) + !survives(nextafterf(power, 0)) + !survives(nextafterf(power, INFINITY));
    }
    CU_ASSERT_EQUAL(lost, 0);
}

static void numbers_that_round_up_to_a_power_of_ten(void) {
    char ours[33], theirs[33];
    for (int exponent = -40; exponent < 12; exponent++)
        for (int shortfall = 0; shortfall < 30; shortfall++) {
            const double number = pow(10, exponent) * (1 - shortfall * 0.7e-10);
            *put_number(ours, number) = 0;
            snprintf(theirs, sizeof theirs, "%.9g", number);
            CU_ASSERT_EQUAL(strtod(ours, NULL), strtod(theirs, NULL));
        }
}

static void seconds_are_rounded_to_nanoseconds(void) {
    static const char *const cases[][2] = {{"0", "0"},
                                           {"100", "100"},
                                           {"0.25", "0.25"},
                                           {"1.9999999996", "2"},
                                           {"14e-10", "0.000000001"},
                                           {"-0.5", "-0.5"},
                                           {"1e30", "1e+30"},
                                           {"nan", ""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[33];
        *put_seconds(text, strtod(cases[i][0], NULL)) = 0;
        CU_ASSERT_STRING_EQUAL(text, cases[i][1]);
    }
}

enum {
    EVENTS = 3 * EVENT_BUFFER_BYTES
};

static struct event numbered_event(uint64_t number) {
    static const enum event_kind kinds[] = {EVENT_PUSH, EVENT_SHORT_PUSH, EVENT_LEAVE};
    if (number == EVENTS - 1)
        return (struct event){
            .kind = EVENT_END, .status = 2, .evaluations = UINT64_MAX, .weights_hash = UINT64_MAX - 1};
    return (struct event){
        .kind = kinds[number % 3], .worker = number * 41, .steps = number % 3 == 1 ? number : 0};
}

static void events_come_back_in_order(void) {
    struct error error = {0};
    struct event_writer writer = {0};
    json_t *header = json_pack("{s:s}", "data", "abc");
    CU_ASSERT_FATAL(events_create(&writer, file_at(scratch_path("log")), header, &error));
    for (uint64_t i = 0; i < EVENTS; i++) {
        const struct event event = numbered_event(i);
        events_add(&writer, &event, &error);
    }
    CU_ASSERT(events_finish(&writer, &error));
    struct event_reader reader;
    CU_ASSERT_FATAL(events_open(&reader, scratch_path("log"), &error));
    uint64_t same = 0;
    for (struct event found; events_next(&reader, &found);) {
        const struct event wanted = numbered_event(same);
        same += found.kind == wanted.kind && found.worker == wanted.worker && found.steps == wanted.steps &&
                found.status == wanted.status && found.evaluations == wanted.evaluations &&
                found.weights_hash == wanted.weights_hash;
    }
    CU_ASSERT(same == EVENTS && reader.count == EVENTS && json_equal(reader.header, header));
    events_close(&reader);
    json_decref(header);
}

static void tensors_come_back_aligned_and_whole(void) {
    enum {
        LONG = 3 * 3001 /* more than is read at once */
    };
    static float values[1 + LONG], found[LONG];
    for (int i = 0; i <= LONG; i++)
        values[i] = (float)i;
    const struct stored_tensor tensors[] = {{.name = "a \"scalar\"", .count = 1},
                                            {.name = "long", .rank = 2, .shape = {3, 3001}, .count = LONG}};
    json_t *metadata = json_pack("{s:s}", "key", "value");
    FILE *stream = fopen(scratch_path("weights"), "wb");
    safetensors_write_header(stream, tensors, 2, metadata);
    CU_ASSERT_EQUAL(ftell(stream) % 8, 0);
    fwrite(values, sizeof values, 1, stream);
    fclose(stream);
    struct error error = {0};
    struct safetensors file;
    CU_ASSERT_FATAL(safetensors_open(&file, scratch_path("weights"), &error));
    CU_ASSERT(json_equal(file.metadata, metadata) && file.count == 2 && !safetensors_find(&file, "absent"));
    CU_ASSERT_EQUAL(safetensors_find(&file, tensors[0].name)->count, 1);
    CU_ASSERT(safetensors_read(&file, safetensors_find(&file, "long"), 0,
                               safetensors_find(&file, "long")->count, found, &error));
    for (int i = 0; i < LONG; i++)
        CU_ASSERT_EQUAL(found[i], values[1 + i]);
    safetensors_close(&file);
    json_decref(metadata);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(integers_are_as_printf_writes_them),
                            UNIT_TEST(any_float_comes_back_from_its_digits),
                            UNIT_TEST(numbers_that_round_up_to_a_power_of_ten),
                            UNIT_TEST(seconds_are_rounded_to_nanoseconds),
                            UNIT_TEST(events_come_back_in_order),
                            UNIT_TEST(tensors_come_back_aligned_and_whole),
                            CU_TEST_INFO_NULL};
