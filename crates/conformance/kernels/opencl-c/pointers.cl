// What a shader has no words for: pointers that may lead to several places, jumps, and large copies.

typedef struct node { int value; struct node *next; } node;
typedef struct { global int *cells; int stride; } view;
typedef struct { short head; uchar bytes[301]; } large;

#define TEN(x) x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9
#define HUNDRED(x) TEN(x), TEN(x + 10), TEN(x + 20), TEN(x + 30), TEN(x + 40), TEN(x + 50), TEN(x + 60), TEN(x + 70), TEN(x + 80), TEN(x + 90)
constant long counting[] = { HUNDRED(0), HUNDRED(100), HUNDRED(200), HUNDRED(300) };
constant short few[] = { -1, -2, -3 };

int *larger(int *a, int *b) { return *a > *b ? a : b; }
void swap(int **a, int **b) { int *kept = *a; *a = *b; *b = kept; }

kernel void pointers_change_their_targets(REPORT) {
    int a[2] = { 1, 2 }, b[2] = { 10, 20 }, c[2] = { 100, 200 }, *p = a, *q = b, *r = c;
    for (int round = 0; round < I(4); round++) {
        int *kept = p;
        p = q, q = r, r = kept;
        p[round & 1]++;
    }
    CHECK(a[0] == 2 && b[0] == 11 && b[1] == 21 && c[1] == 201);
    *larger(a + I(1), b) = 7;
    swap(&p, &q);
    CHECK(b[0] == 7 && p == c && q == b && p != q);
    int sum = 0;
    for (p = c + 1; p >= c + I(1); p--) sum += *p;
    CHECK(sum == 201 && p == c);
}

kernel void pointers_are_kept_in_memory(REPORT) {
    node last = { 3, 0 }, middle = { 2, &last }, first = { 1, I(1) ? &middle : &last };
    int digits = 0;
    for (node *at = &first; at; at = at->next) digits = 10 * digits + at->value;
    view views[2] = { { 0, 0 }, { (global int *)report, 1 } };
    CHECK(digits == 123 && views[I(1)].cells[views[1].stride] == 0 && !views[zero].cells);
}

kernel void large_things_are_copied(REPORT) {
    large all[2] = {0};
    all[0].bytes[I(300)] = 9;
    all[I(1)] = all[zero];
    CHECK(all[1].bytes[I(300)] == 9 && all[1].bytes[I(299)] == 0 && all[1].head == 0);
    constant long *either = I(1) ? counting + 2 : counting;
    CHECK(either[I(397)] == 399 && counting[I(7)] == 7 && few[I(2)] == -3);
}

int first_over(int most, int zero) {
    for (int i = 0; i < I(9); i++)
        for (int j = 0; j < I(9); j++)
            switch (j) {
            case 0: continue;
            default: if (i * j > most) return 10 * i + j;
            }
    return -1;
}

kernel void jumps_leave_and_repeat(REPORT) {
    int trail = 0, tries = 0;
    CHECK(first_over(20, zero) == 37 && first_over(99, zero) == -1);
    if (!zero) goto second;
first:
    trail = 10 * trail + 1;
second:
    trail = 10 * trail + 2;
    for (int i = 0; i < I(3); i++)
        while (i == 1) {
            if (++tries == 1) goto first;
            if (tries == 2) goto second;
            goto last;
        }
    trail = 0;
last:
    CHECK(trail == 2122 && tries == 3);
}
