# Turns "WHO NAME VALUE" lines into a table of medians, of the values and of their ratios. WHO is tally, peer or bare.
#   -v targets="NAME=RATIO ..."   how many times faster than the peer Tally should be
#   -v limits="NAME=VALUE ..."    or the most that it may cost
function median(list,    n, i, j, swap, sorted) {
    n = split(list, sorted, " ")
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
# A host's speed drifts, so each value is compared with the other side's of the same round.
function ratio(above, below,    n, i, tops, bottoms, list) {
    n = split(above, tops, " ")
    if (n == 0 || split(below, bottoms, " ") != n)
        return "-"
    for (i = 1; i <= n; i++)
        list = list " " tops[i] / bottoms[i]
    return median(list)
}
function rounded(value) { return value == "-" ? "-" : sprintf("%.2f", value) }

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
        ours = samples["tally", name]; theirs = samples["peer", name]; floor = samples["bare", name]
        lead = ratio(theirs, ours)
        verdict = ""
        if (name in target && lead != "-")
            verdict = target[name] "x " (lead + 0 >= target[name] + 0 ? "met" : "MISSED")
        if (name in limit)
            verdict = "at most " limit[name] " " (median(ours) + 0 <= limit[name] + 0 ? "met" : "MISSED")
        printf format, name, median(ours), median(theirs), median(floor), rounded(lead), rounded(ratio(theirs, floor)), verdict
    }
}
