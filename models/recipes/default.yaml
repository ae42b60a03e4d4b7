freeze: ["backbone.[1-7]"]
