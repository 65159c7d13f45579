/* Uses every call of the C interface. Arguments: a device's URL, and the backend that it has. */
#include <GpuAtomTable.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) ((holds) ? (void)0 : fail(__LINE__, #holds))
#define REFUSED(call, words) CHECK((call) == -1 && strstr(gpu_last_error(), words))
#define COUNTERS(t, atoms, names, children) \
    CHECK((t)->atom_count == (atoms) && (t)->name_pool_used == (names) && (t)->out_pool_used == (children))

static void fail(int line, const char *check) {
    fprintf(stderr, "table.c:%d: %s\nlast error: %s\n", line, check, gpu_last_error());
    exit(1);
}

static void stores_and_fetches(GpuAtomTable *t) {
    const uint32_t pair[] = {0, 1}, triple[] = {1, 40, 1};
    uint32_t slots[3];
    uint16_t type = 9, len = 9;
    char name[] = "........";

    CHECK(gpu_store_node(t, 0, 1, "oak", 3) == 0 && gpu_store_node(t, 1, 2, "a\0tree", 6) == 0);
    CHECK(gpu_store_link(t, 7, 3, pair, 2) == 0 && gpu_store_link(t, 5, 65535, triple, 3) == 0);
    CHECK(gpu_store_node(t, 2, 1, NULL, 0) == 0);
    COUNTERS(t, 8, 9, 5);

    CHECK(gpu_fetch_node(t, 3, &type, name, &len) == 0 && type == 0 && len == 0);
    CHECK(gpu_fetch_node(t, 1, &type, NULL, &len) == 0 && type == 2 && len == 6);
    CHECK(gpu_fetch_link(t, UINT32_MAX, &type, slots, &len) == 0 && type == 0 && len == 0);
    CHECK(gpu_fetch_node(t, 1, &type, name, &len) == 0 && memcmp(name, "a\0tree..", 8) == 0);
    CHECK(gpu_fetch_link(t, 5, &type, NULL, &len) == 0 && type == 65535 && len == 3);
    CHECK(gpu_fetch_link(t, 5, &type, slots, &len) == 0 && memcmp(slots, triple, sizeof triple) == 0);
}

static void sized_fetches(GpuAtomTable *t) {
    uint32_t slots[3] = {9, 9, 9};
    uint16_t type, len;
    char name[] = "....";

    REFUSED(gpu_fetch_node_sized(t, 0, &type, name, 2, &len), "length of 3, but there is room for 2");
    CHECK(type == 1 && len == 3 && strcmp(name, "oa..") == 0);
    CHECK(gpu_fetch_node_sized(t, 0, &type, name, 3, &len) == 0 && strcmp(name, "oak.") == 0);
    CHECK(gpu_fetch_link_sized(t, 5, &type, NULL, 0, &len) == 0 && len == 3);
    REFUSED(gpu_fetch_link_sized(t, 5, &type, slots, 2, &len), "room for 2");
    CHECK(len == 3 && slots[1] == 40 && slots[2] == 9);
    CHECK(gpu_fetch_link_sized(t, 5, &type, slots, 3, &len) == 0 && slots[2] == 1);
}

static void incoming_sets(GpuAtomTable *t) {
    uint32_t links[2] = {0, 0}, count = 0;

    CHECK(gpu_table_build_incoming(t) == 0);
    CHECK(gpu_fetch_incoming(t, 1, NULL, 0, &count) == 0 && count == 2);
    REFUSED(gpu_fetch_incoming(t, 1, links, 1, &count), "2 links, but room for 1");
    CHECK(count == 2 && links[0] == 5 && links[1] == 0);
    CHECK(gpu_fetch_incoming(t, 1, links, 2, &count) == 0 && links[1] == 7 && !*gpu_last_error());
    CHECK(gpu_intersect_incoming(t, 0, 1, links, 2, &count) == 0 && count == 1 && links[0] == 7);

    CHECK(gpu_store_node(t, 7, 1, "no link", 7) == 0);
    COUNTERS(t, 8, 16, 3);
    CHECK(gpu_intersect_incoming(t, 0, 1, links, 2, &count) == 0 && count == 0);
}

static void mistakes(GpuAtomTable *t) {
    GpuAtomTable other;
    uint32_t count;
    uint16_t type, len;

    REFUSED(gpu_table_alloc(NULL), "null");
    REFUSED(gpu_table_alloc_on(&other, NULL), "null");
    REFUSED(gpu_table_alloc_on(&other, "abacus://"), "abacus");
    CHECK(other.backend == GPU_BACKEND_NONE);
    REFUSED(gpu_table_build_incoming(&other), "not allocated");
    gpu_table_free(&other);
    gpu_table_free(NULL);
    gpu_table_barrier(NULL);
    CHECK(strstr(gpu_last_error(), "null"));

    REFUSED(gpu_store_node(t, 0, 1, NULL, 1), "name is null");
    REFUSED(gpu_store_link(t, 0, 1, NULL, 1), "children is null");
    REFUSED(gpu_store_node(t, UINT32_MAX, 1, "x", 1), "limit");
    REFUSED(gpu_fetch_node(t, 0, NULL, NULL, &len), "type is null");
    REFUSED(gpu_fetch_link(t, 5, &type, NULL, NULL), "length is null");
    REFUSED(gpu_fetch_node(t, 5, &type, NULL, &len), "holds a link");
    REFUSED(gpu_fetch_link(t, 0, &type, NULL, &len), "holds a node");
    REFUSED(gpu_fetch_incoming(t, 1, NULL, 4, &count), "links is null");
    REFUSED(gpu_intersect_incoming(t, 0, 1, NULL, 0, NULL), "count is null");
    COUNTERS(t, 8, 16, 3);
}

static void *store_many(void *t) {
    CHECK(!*gpu_last_error());
    for (uint32_t slot = 0; slot < 100000; slot++) CHECK(gpu_store_node(t, slot, 1, "name", 4) == 0);
    return NULL;
}

static void threads(GpuAtomTable *t) {
    pthread_t both[2];

    REFUSED(gpu_table_build_incoming(NULL), "null");
    for (int i = 0; i < 2; i++) CHECK(pthread_create(&both[i], NULL, store_many, t) == 0);
    for (int i = 0; i < 2; i++) CHECK(pthread_join(both[i], NULL) == 0);
    CHECK(strstr(gpu_last_error(), "null"));
    gpu_table_barrier(t);
    COUNTERS(t, 100000, 400000, 0);
}

int main(int argc, char **argv) {
    GpuAtomTable t;
    uint16_t type, len;

    CHECK(argc == 3 && gpu_table_alloc_on(&t, argv[1]) == 0);
    CHECK(t.backend == atoi(argv[2]) && t.atoms && t.name_pool && t.out_pool);
    stores_and_fetches(&t);
    sized_fetches(&t);
    incoming_sets(&t);
    mistakes(&t);
    threads(&t);

    gpu_table_clear(&t);
    COUNTERS(&t, 0, 0, 0);
    CHECK(gpu_fetch_node(&t, 0, &type, NULL, &len) == 0 && type == 0 && len == 0);
    gpu_table_free(&t);
    gpu_table_free(&t);
    CHECK(t.backend == GPU_BACKEND_NONE && !t.atoms);
    REFUSED(gpu_store_node(&t, 0, 1, "x", 1), "not allocated");

    CHECK(gpu_table_alloc(&t) == 0 && t.backend != GPU_BACKEND_NONE);
    stores_and_fetches(&t);
    gpu_table_free(&t);
    printf("%s ok\n", argv[1]);
    return 0;
}
