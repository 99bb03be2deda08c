"""Finite-element systems, assembled by scikit-fem as their users do."""

import numpy as np
import skfem as fem
from scipy import sparse
from skfem.helpers import div, dot
from skfem.models.elasticity import lame_parameters, linear_elasticity
from skfem.models.poisson import laplace, mass, unit_load, vector_laplace


def solid(bricks, modulus=1.0):
    """The basis, the stiffness and the mass of unit bricks that nothing holds."""
    mesh = fem.MeshHex.init_tensor(*[np.arange(count + 1.0) for count in bricks])
    basis = fem.Basis(mesh, fem.ElementVector(fem.ElementHex1()), intorder=3)
    stiffness = linear_elasticity(*lame_parameters(modulus, 0.3)).assemble(basis)
    return basis, stiffness, fem.BilinearForm(lambda u, v, _: dot(u, v)).assemble(basis)


def beam():
    basis, stiffness, _ = solid((24, 4, 4), 210e9)
    return fem.condense(stiffness, np.ones(basis.N), D=basis.get_dofs(lambda x: x[0] == 0).all(), expand=False)


def triangles(side):
    return fem.Basis(fem.MeshTri.init_tensor(*[np.linspace(0, 1, side) ** 1.3] * 2), fem.ElementTriP2())


def membrane(impose):
    basis = triangles(55)
    return impose(laplace.assemble(basis), unit_load.assemble(basis), x=1 + basis.doflocs[0], D=basis.get_dofs().all())


def waves():
    basis = triangles(52)
    a = laplace.assemble(basis) - 900 * mass.assemble(basis) - 30j * mass.assemble(basis.boundary())
    return a, unit_load.assemble(basis).astype(complex)


def flow(pinned=True):
    """Stokes's equations. Without a pinned pressure they are singular."""
    velocity = fem.Basis(triangles(28).mesh, fem.ElementVector(fem.ElementTriP2()), intorder=2)
    constraint = fem.BilinearForm(lambda u, q, _: div(u) * q).assemble(
        velocity, velocity.with_element(fem.ElementTriP1())
    )
    a = sparse.bmat([[vector_laplace.assemble(velocity), constraint.T], [constraint, None]], "csr")
    b = np.pad(np.sin(np.arange(velocity.N)), (0, constraint.shape[0]))
    return fem.condense(a, b, D=np.append(velocity.get_dofs().all(), [velocity.N] * pinned).astype(int), expand=False)
