/* Messages come back from their bytes, and bytes that are no whole message are refused. */
#include "core/engine/wire.h"
#include "tests/unit/unit.h"

#include <string.h>

static const layout plan = {.weights = 5, .buffers = 2};
static const float values[] = {1, 2, 3, 4, 5}, buffers[] = {6, 7};
static const uint64_t touched[] = {4, 0, 2}, wanted[] = {3, 1};

#define HEAD(is_valid)                                                                                       \
    .head = {.kind = REQUEST_PUSH, .worker = 9, .valid = (is_valid), .base_version = 1ULL << 40}

static const request requests[] = {
    {HEAD(1), .vector = {5, values, NULL}, .buffers = buffers},
    {HEAD(1), .vector = {3, values, touched}, .buffers = buffers, .wanted = wanted, .wanted_count = 2},
    {HEAD(1), .vector = {0, values, touched}, .buffers = buffers, .wanted = wanted, .wanted_count = 0},
    {HEAD(0)},
    {HEAD(0), .wanted = wanted, .wanted_count = 2},
};
static const request *const requests_end = requests + sizeof requests / sizeof *requests;

static bool same(const void *found, const void *sent, uint64_t count, size_t size) {
    return !sent || (found && memcmp(found, sent, count * size) == 0);
}

static void requests_come_back_only_at_their_own_length(void) {
    for (const request *sent = requests; sent < requests_end; sent++) {
        uint64_t bytes[64] = {0};
        const uint64_t size = request_bytes(sent, &plan);
        request found = {0};
        request_encode(sent, &plan, bytes);
        for (uint64_t other = 0; other <= sizeof bytes; other++)
            CU_ASSERT(other == size || !request_decode(&found, &plan, bytes, other));
        CU_ASSERT_FATAL(request_decode(&found, &plan, bytes, size));
        CU_ASSERT(found.head.worker == 9 && found.head.base_version == 1ULL << 40);
        CU_ASSERT(found.vector.count == sent->vector.count && found.wanted_count == sent->wanted_count);
        CU_ASSERT_EQUAL(found.wanted == NULL, sent->wanted == NULL);
        CU_ASSERT(same(found.vector.values, sent->vector.values, sent->vector.count, sizeof(float)));
        CU_ASSERT(same(found.vector.indices, sent->vector.indices, sent->vector.count, sizeof(uint64_t)));
        CU_ASSERT(same(found.wanted, sent->wanted, sent->wanted_count, sizeof(uint64_t)));
        CU_ASSERT(same(found.buffers, sent->buffers, plan.buffers, sizeof(float)));
    }
}

static void requests_for_another_model_are_refused(void) {
    uint64_t bytes[64];
    request found;
    for (const request *sent = requests; sent < requests + 2; sent++) {
        const layout other = {.weights = sent->wanted ? 4 : 6, .buffers = plan.buffers};
        request_encode(sent, &plan, bytes);
        CU_ASSERT_FALSE(request_decode(&found, &other, bytes, request_bytes(sent, &plan)));
    }
}

static void check_answer(const request *asked, bool kept) {
    float weights[5], statistics[2], room[6] = {0}, more_room[2] = {0};
    const answer sent = {
        .head = {.version = 7, .rate = 0.1, .kept = kept},
        .values = {memcpy(weights, values, sizeof weights), memcpy(statistics, buffers, sizeof statistics)}};
    answer found = {.values = {room, more_room}};
    uint64_t bytes[32] = {0};
    const uint64_t size = answer_bytes(&sent, asked, &plan);
    const uint64_t count = kept ? 0 : asked->wanted ? asked->wanted_count : plan.weights;
    answer_encode(&sent, asked, &plan, bytes);
    for (uint64_t other = 0; other <= sizeof bytes; other++)
        CU_ASSERT_EQUAL(answer_decode(&found, asked, &plan, bytes, other), other == size);
    CU_ASSERT(found.head.version == 7 && found.head.rate == 0.1 && found.head.kept == kept);
    CU_ASSERT(same(room, values, count, sizeof(float)) && room[count] == 0);
    CU_ASSERT(same(more_room, buffers, plan.buffers, sizeof(float)));
}

static void answers_bring_just_the_weights_wanted(void) {
    for (const request *asked = requests; asked < requests_end; asked++)
        check_answer(asked, false);
    check_answer(requests, true);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(requests_come_back_only_at_their_own_length),
                            UNIT_TEST(requests_for_another_model_are_refused),
                            UNIT_TEST(answers_bring_just_the_weights_wanted), CU_TEST_INFO_NULL};
