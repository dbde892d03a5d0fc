# Turns "WHO NAME VALUE" lines into a table of medians. WHO is tally, peer or bare.
#   -v targets="NAME=RATIO ..."   how many times faster than the peer Tally should be
#   -v limits="NAME=VALUE ..."    or the most that it may cost
function median(key,    n, i, j, swap, sorted) {
    n = split(samples[key], sorted, " ")
    for (i = 2; i <= n; i++)
        for (j = i; j > 1 && sorted[j - 1] + 0 > sorted[j] + 0; j--) {
            swap = sorted[j]; sorted[j] = sorted[j - 1]; sorted[j - 1] = swap
        }
    return n ? sorted[int((n + 1) / 2)] : "-"
}
function pairs(text, into,    n, i, words, sides) {
    n = split(text, words, " ")
    for (i = 1; i <= n; i++) { split(words[i], sides, "="); into[sides[1]] = sides[2] }
}
function ratio(above, below) { return above == "-" || below == "-" ? "-" : sprintf("%.2f", above / below) }

NF == 3 {
    if (!($2 in seen)) { seen[$2]; order[++count] = $2 }
    samples[$1, $2] = samples[$1, $2] " " $3
}
END {
    pairs(targets, target); pairs(limits, limit)
    format = "%-16s %10s %10s %10s %11s %10s  %s\n"
    printf format, "call", "Tally", peer, "bare", "peer/Tally", "peer/bare", "target"
    for (i = 1; i <= count; i++) {
        name = order[i]
        ours = median("tally" SUBSEP name); theirs = median("peer" SUBSEP name); floor = median("bare" SUBSEP name)
        verdict = ""
        if (name in target && theirs != "-")
            verdict = target[name] "x " (theirs / ours >= target[name] + 0 ? "met" : "MISSED")
        if (name in limit)
            verdict = "at most " limit[name] " " (ours + 0 <= limit[name] + 0 ? "met" : "MISSED")
        printf format, name, ours, theirs, floor, ratio(theirs, ours), ratio(theirs, floor), verdict
    }
}
