def has_point_costs(setup):
    return False


def triangulate(data, setup):
    raise NotImplementedError
