# Made-up ratings of 80 items by 200 users. The true one is 3 + 1.5 cos(user - 2 item), which is a constant plus
# a matrix of rank two. ratings.csv has about a third of them, with one in twenty mistyped as ten times as much.
# unrated.csv has some of the other pairs.

function uniform() {
    state = state * 16807 % 2147483647
    return state / 2147483647
}

BEGIN {
    state = 1
    print (file == "ratings.csv" ? "user,item,rating" : "user,item")
    for (user = 0; user < 200; user++)
        for (item = 0; item < 80; item++) {
            draw = uniform()
            rating = (3 + 1.5 * cos(user - 2 * item)) * (uniform() < 0.05 ? 10 : 1)
            if (file == "ratings.csv" && draw < 0.35)
                printf "%d,%d,%.2f\n", user, item, rating
            if (file == "unrated.csv" && draw > 0.99)
                printf "%d,%d\n", user, item
        }
}
