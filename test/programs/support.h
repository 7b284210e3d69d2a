// What the MPI test programs share. Each is run as: PROGRAM [RANK [NUMBER [TEXT]]], where RANK is
// the one that behaves differently from the rest.
#pragma once

#include <stdbool.h>

// Lets the other ranks reach their next call, so that a fault meets them at a known place.
#define SETTLING_SECONDS 0.5

struct Arguments {
    int chosen_rank;
    bool is_chosen;
    double number;  // mostly a duration in seconds
    const char* text;
};

// Works before MPI_Init, from the launcher's variables.
struct Arguments parse_arguments(int argc, char** argv);

// MPI_Init and one collective, so that the ranks are connected. Rank 0 prints "started".
void start(void);
void start_with_threads(void);

// One collective and MPI_Finalize. Rank 0 prints "finished with N ranks".
int finish(void);

int world_rank(void);
int world_size(void);
double now(void);
void compute_for(double seconds);
void sleep_for(double seconds);
void wait_for_licence(void);
void require(bool condition, const char* what);
