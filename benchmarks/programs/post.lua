wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open("review.json"):read("*a")
