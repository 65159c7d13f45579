/* atomlane's slotted atom table, with the calls of OpenCog's GpuAtomTable.
 *
 * Each call that is not void returns 0, or -1 with the cause in gpu_last_error().
 * Threads may share a table, but not while one allocates or frees it, or reads its counters.
 */
#ifndef ATOMLANE_GPU_ATOM_TABLE_H
#define ATOMLANE_GPU_ATOM_TABLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    GPU_BACKEND_NONE = 0,
    GPU_BACKEND_CUDA = 1,
    GPU_BACKEND_OPENCL = 2,
    GPU_BACKEND_WGPU = 3,
    GPU_BACKEND_CPU = 4
};

/* The caller owns it and may read it. Only these calls may write it. */
typedef struct GpuAtomTable {
    int backend;
    void *atoms; /* The three pointers are opaque, and null once the table is freed. */
    void *name_pool;
    void *out_pool;
    uint32_t atom_count;     /* The highest filled slot plus one. */
    uint32_t name_pool_used; /* The bytes of the names of the nodes that it holds now. */
    uint32_t out_pool_used;  /* The children of the links that it holds now. */
} GpuAtomTable;

/* Makes an empty table on the device in ATOMLANE_DEVICE, else on the best one. */
int gpu_table_alloc(GpuAtomTable *table);

/* Makes an empty table on the device that a URL such as "opencl://NVIDIA:" or "cpu://" names. */
int gpu_table_alloc_on(GpuAtomTable *table, const char *device_url);

/* Frees the table and zeroes the struct. A null or zeroed one is left alone. */
void gpu_table_free(GpuAtomTable *table);

/* Empties every slot. */
void gpu_table_clear(GpuAtomTable *table);

/* Waits until all stores are in device memory. Fetches see earlier stores without it. */
void gpu_table_barrier(GpuAtomTable *table);

/* Fills or overwrites a slot. A link may name slots that are still empty. */
int gpu_store_node(GpuAtomTable *table, uint32_t slot, uint16_t type, const char *name, uint16_t len);
int gpu_store_link(GpuAtomTable *table, uint32_t slot, uint16_t type, const uint32_t *outgoing, uint16_t arity);

/* Reads a slot. An empty one gives type 0 and length 0; an atom of the other kind is an error.
 * `max` is the buffer's room, in bytes or in slots. If the length is above that, it is still given,
 * the first `max` are written and the call fails. A null buffer asks for the length alone.
 * No NUL is put after a name. */
int gpu_fetch_node_sized(GpuAtomTable *table, uint32_t slot, uint16_t *type, char *name, size_t max, uint16_t *len);
int gpu_fetch_link_sized(GpuAtomTable *table, uint32_t slot, uint16_t *type, uint32_t *outgoing, size_t max, uint16_t *arity);

/* OpenCog's forms of those. They cannot tell that a buffer is too small, and write past its end. */
int gpu_fetch_node(GpuAtomTable *table, uint32_t slot, uint16_t *type, char *name, uint16_t *len);
int gpu_fetch_link(GpuAtomTable *table, uint32_t slot, uint16_t *type, uint32_t *outgoing, uint16_t *arity);

/* Builds the incoming index now. Otherwise the first of the calls below after a store does. */
int gpu_table_build_incoming(GpuAtomTable *table);

/* The slots of the links that hold one slot, or both of two, sorted and without repeats.
 * `count` gets their number. If that is above `max`, the first `max` are written and the call
 * fails. A null `out` with a `max` of 0 asks for the number alone. */
int gpu_fetch_incoming(GpuAtomTable *table, uint32_t slot, uint32_t *out, uint32_t max, uint32_t *count);
int gpu_intersect_incoming(GpuAtomTable *table, uint32_t a, uint32_t b, uint32_t *out, uint32_t max, uint32_t *count);

/* Why this thread's latest call failed, void ones included, or "" if it did not.
 * The text is UTF-8, and lasts until the thread's next call on a table. */
const char *gpu_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
